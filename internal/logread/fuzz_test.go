package logread_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"testing"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/logread/listing"
	"github.com/mysql-relay/relay/internal/logread/replay"
	"github.com/mysql-relay/relay/internal/progress"
)

// memory is a Source over events without checksums, so that a fuzzer's changes
// reach the decoders.
type memory struct{ logread.Stretch }

func (*memory) Missing() error { return nil }

func (m *memory) Next(context.Context) (*logread.Stretch, error) {
	if m.Offset() >= m.Limit() {
		return nil, io.EOF
	}
	return &m.Stretch, nil
}

func (m *memory) Fault(_ context.Context, err error, _, _ binlog.Offset) error { return err }
func (m *memory) Progress() (done, total int64)                                { return 0, 0 }
func (m *memory) Close()                                                       {}

func job(events []byte, selection logread.Selection) logread.Job {
	scanner := binlog.NewScanner(bytes.NewReader(events), 0, binlog.Offset(len(events)))
	return logread.Job{
		Source:    &memory{logread.Stretch{Scanner: scanner, File: "log", Format: new(binlog.Format)}},
		Selection: &selection, Terminal: &progress.Terminal{Stderr: io.Discard},
	}
}

// withoutChecksums returns the events after the head of a file that MySQL 8.4 wrote.
func withoutChecksums(t testing.TB, path string) (events []byte) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	scanner := binlog.NewScanner(bytes.NewReader(data), 0, binlog.Offset(len(data)))
	format, err := scanner.ReadFormat()
	if err != nil {
		t.Fatal(err)
	}
	for e, err := scanner.Next(); err == nil; e, err = scanner.Next() {
		events = new(binlog.Format).AppendEvent(events, e.Header(), format.Body(e))
	}
	return events
}

func FuzzRead(f *testing.F) {
	for _, path := range []string{"testdata/rows.bin", "testdata/statements.bin"} {
		events := withoutChecksums(f, path)
		if err := replay.Write(f.Context(), job(events, logread.Selection{}), replay.Options{}, io.Discard); err != nil {
			f.Fatalf("%s is a poor seed: %v", path, err)
		}
		f.Add(events, false)
		f.Add(events, true)
	}
	f.Fuzz(func(t *testing.T, events []byte, byName bool) {
		var selection logread.Selection
		if byName {
			selection.Tables = []string{"k", "u"}
		}
		_ = job(events, selection).Read(t.Context(), listing.NewSummary())
		for _, variant := range []bool{false, true} {
			var out bytes.Buffer
			j := job(events, selection)
			printer := listing.NewPrinter(&out, j.Terminal, listing.Options{JSON: variant})
			_ = j.Read(t.Context(), printer)
			if err := printer.Flush(); err != nil {
				t.Fatal(err)
			}
			for line := range bytes.Lines(out.Bytes()) {
				if variant && !json.Valid(line) || bytes.ContainsRune(line, '\x1b') {
					t.Fatalf("listed %q", line)
				}
			}
			out.Reset()
			if err := replay.Write(t.Context(), job(events, selection), replay.Options{Undo: variant}, &out); err != nil && out.Len() > 0 {
				t.Fatalf("printed %q before %v", &out, err)
			}
		}
	})
}
