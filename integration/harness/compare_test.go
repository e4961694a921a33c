package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The comparisons judge every other test, so they must be seen to fail.

func TestContentsShowEveryDifference(t *testing.T) {
	server := StartMySQL(t, MySQL84)
	server.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.t (note TEXT, hidden INT INVISIBLE)",
		"INSERT INTO d.t VALUES ('a'), (REPEAT('x', 500))")
	for _, change := range []string{
		"INSERT INTO d.t VALUES ('a')",
		"UPDATE d.t SET note = 'A' WHERE note = 'a'",
		"UPDATE d.t SET note = CONCAT(REPEAT('x', 499), 'y') WHERE note LIKE 'x%'",
		"UPDATE d.t SET hidden = 1",
		"CREATE TABLE d.empty_one (id INT)",
		"DROP TABLE d.empty_one",
	} {
		before := server.Contents(t)
		Check(t, before.Diff(server.Contents(t)))
		server.Exec(t, change)
		if before.Diff(server.Contents(t)) == nil {
			t.Errorf("%s went unnoticed", change)
		}
	}
}

func TestDiffFiles(t *testing.T) {
	original := make([]byte, 1<<20+100)
	flipped := func(offset int) []byte {
		data := slices.Clone(original)
		data[offset] ^= 1
		return data
	}
	write := func(data []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		Check(t, os.WriteFile(path, data, 0o600))
		return path
	}
	for name, c := range map[string]struct {
		data []byte
		open bool
		want string
	}{
		"equal":                {original, false, "<nil>"},
		"in-use flag, open":    {flipped(21), true, "<nil>"},
		"in-use flag, closed":  {flipped(21), false, "offset 21"},
		"past the first chunk": {flipped(1<<20 + 21), true, "offset 1048597"},
		"shorter":              {original[:1<<20], false, "offset 1048576"},
		"longer":               {append(slices.Clone(original), 0), false, "offset 1048676"},
	} {
		if got := fmt.Sprint(diffFiles(write(original), write(c.data), c.open)); !strings.HasSuffix(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
