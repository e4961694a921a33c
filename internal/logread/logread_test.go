package logread

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/progress"
)

func TestParseTime(t *testing.T) {
	local := time.Date(2024, 2, 9, 13, 5, 0, 0, time.Local)
	for text, want := range map[string]time.Time{
		"2024-02-09 13:05:00": local, "2024-2-9 13:05": local, " 2024-02-09T13:05:00 ": local, "20240209130500": local,
		"2024-02-09":                time.Date(2024, 2, 9, 0, 0, 0, 0, time.Local),
		"2024-02-09T13:05:00+01:00": time.Date(2024, 2, 9, 12, 5, 0, 0, time.UTC),
		"2024-02-30":                {}, "13:05": {},
	} {
		if got, err := ParseTime(text); !got.Equal(want) || (err != nil) != want.IsZero() {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestPositionsFindTheirFiles(t *testing.T) {
	files := []string{"gen1-binlog.000001", "binlog.000002", "gen2-binlog.000001"}
	for text, want := range map[string]string{
		"0":                            "gen1-binlog.000001:4",
		"5000000000":                   "gen1-binlog.000001:5000000000",
		"/var/lib/db/binlog.000002:77": "binlog.000002:77",
		"gen2-binlog.000001:77":        "gen2-binlog.000001:77",
		"binlog.000001:77":             "give one of gen1-binlog.000001, gen2-binlog.000001",
		"binlog.000002":                "want an offset",
		"-1":                           "want an offset",
	} {
		var s Selection
		var err error
		if s.Start, err = ParsePosition(text); err == nil {
			_, _, err = s.resolve(files)
		}
		if err == nil && s.Start.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %s", text, s.Start, err, want)
		}
	}
}

type lastKind binlog.Kind

func (k *lastKind) Visit(e *Entry) error {
	*k = lastKind(e.Event.Kind())
	return nil
}

func (k *lastKind) EndTransaction(*Transaction) error { return nil }

func TestAWriterMayFinishItsTransaction(t *testing.T) {
	whole, err := os.ReadFile("testdata/rows.bin")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "open.bin")
	synctest.Test(t, func(t *testing.T) {
		write := func(data []byte) {
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Error(err)
			}
		}
		write(whole[:400])
		time.AfterFunc(writerPatience/2, func() { write(whole) })
		job := Job{Selection: &Selection{}, Terminal: &progress.Terminal{Stderr: io.Discard}}
		if job.Source, err = OpenFiles([]string{path}, job.Selection, job.Terminal); err != nil {
			t.Fatal(err)
		}
		defer job.Source.Close()
		var last lastKind
		if err := job.Read(t.Context(), &last); err != nil || binlog.Kind(last) != binlog.KindXid {
			t.Errorf("reading ended with %v, %v", binlog.Kind(last), err)
		}
	})
}
