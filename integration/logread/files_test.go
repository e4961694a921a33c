package logread

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestFilesAsPeopleBringThem(t *testing.T) {
	m := server(t, harness.MySQL84)
	m.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.t (id INT PRIMARY KEY, pad LONGBLOB)")
	path := logOf(t, m, "INSERT INTO d.t VALUES (1, '')", "INSERT INTO d.t VALUES (2, REPEAT('x', 17000000))", "INSERT INTO d.t VALUES (3, '')")
	m.Exec(t, "INSERT INTO d.t VALUES (4, '')")
	whole, err := os.ReadFile(path)
	harness.Check(t, err)
	var starts []int64 // of the transactions
	for _, e := range events(t, "--exclude-gtids", m.Value(t, "SELECT @@server_uuid")+":4", path) {
		if e.Type == "Gtid" {
			starts = append(starts, e.Position)
		}
	}
	last := starts[1]
	saved := func(data []byte) string {
		copied := filepath.Join(t.TempDir(), "copy.bin")
		harness.Check(t, os.WriteFile(copied, data, 0o600))
		return copied
	}
	mend := fmt.Sprint("--stop-position copy.bin:", last)

	t.Run("cut short", func(t *testing.T) {
		cut := saved(whole[:last+100])
		refused(t, []string{"sql", "--undo", cut}, "cut short", mend)
		equal(t, "mended", strings.Count(relay(t, append([]string{"sql", "--undo", cut}, strings.Fields(mend)...)...), "DELETE FROM"), 2)
		refused(t, []string{"events", saved(whole[:50])}, "cut short")
		refused(t, []string{"events", saved(nil)}, "not a binary log")
	})

	t.Run("damaged", func(t *testing.T) {
		damaged := slices.Clone(whole)
		damaged[last+30] ^= 1
		refused(t, []string{"sql", saved(damaged)}, "damaged", "checksum", mend)
		damaged = slices.Clone(whole)
		damaged[starts[0]+9] ^= 0x55 // a size, before a start that is far enough to jump to
		equal(t, "beyond the damage", inserted(events(t, saved(damaged), "--start-position", fmt.Sprint(last))), "3")
	})

	t.Run("not a log", func(t *testing.T) {
		refused(t, []string{"events", saved(append([]byte("\xfdbin\x01"), whole[5:600]...))}, "encrypted")
		refused(t, []string{"events", saved([]byte("# at 4\n"))}, "not a binary log")
		refused(t, []string{"events", m.DataDir}, "folder")
		refused(t, []string{"events", path, path + "x"}, "no such file")
		refused(t, []string{"events"}, "--config")
		refused(t, []string{"events", "--follow", path}, "--config")
		refused(t, []string{"sql", "--start-datetime", "yesterday", path}, "such as")
	})

	t.Run("still being written", func(t *testing.T) {
		result := harness.Execute(t, harness.RelayCommand(t, "events", "--json", m.BinlogPath("binlog.000003"), m.BinlogPath("binlog.index")))
		if result.ExitCode != 0 || inserted(parseEvents(t, result.Stdout)) != "4" || !strings.Contains(result.Stderr, "still being written") {
			t.Errorf("%+v", result)
		}
	})

	t.Run("out of order", func(t *testing.T) {
		refused(t, []string{"sql", "--undo", m.BinlogPath("binlog.000003"), path}, "oldest first")
	})

	t.Run("from a pipe", func(t *testing.T) {
		cmd := harness.RelayCommand(t, "events", "--summary", "-")
		cmd.Stdin = bytes.NewReader(whole)
		if result := harness.Execute(t, cmd); !strings.Contains(result.Stdout, "Transactions: 3") || result.Stderr != "" {
			t.Errorf("%+v", result)
		}
	})

	t.Run("into a closed pipe", func(t *testing.T) {
		for _, command := range [][]string{{"events", path}, {"sql", "--plain", path}} {
			reader, writer, err := os.Pipe()
			harness.Check(t, err)
			harness.Check(t, reader.Close())
			var stderr strings.Builder
			cmd := harness.RelayCommand(t, command...)
			cmd.Stdout, cmd.Stderr = writer, &stderr
			if err := cmd.Run(); err != nil || stderr.Len() > 0 {
				t.Errorf("%s: %v, %s", command[0], err, &stderr)
			}
			harness.Check(t, writer.Close())
		}
	})
}
