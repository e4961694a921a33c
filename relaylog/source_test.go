package relaylog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/binlog/binlogtest"
	"github.com/mysql-relay/relay/internal/gtid"
)

// sourceFile is a file of some primary, with the generation that it opens, if any.
type sourceFile struct {
	*binlogtest.File
	generation GenerationNumber
	opens      *Generation
}

// source is a history of primaries to mirror.
type source []sourceFile

func fileName(n int) string { return fmt.Sprintf("binlog.%06d", n) }

// onePrimary has files of perFile transactions, each with one rows event of rowSize.
func onePrimary(files, perFile, rowSize int) source {
	return onePrimaryAfter(gtid.Set{}, files, perFile, rowSize)
}

// onePrimaryAfter is onePrimary for a server that has purged some GTIDs.
func onePrimaryAfter(purged gtid.Set, files, perFile, rowSize int) source {
	var s source
	for i := range files {
		first := gtid.Number(i * perFile)
		f := binlogtest.NewFile(fileName(i+1), 1000, purged.Union(binlogtest.Range(1, 1, first)))
		for n := first + 1; n <= first+gtid.Number(perFile); n++ {
			f.Time = 1000 + uint32(n)
			f.Transaction(binlogtest.ID(1, n), rowSize)
		}
		if i < files-1 {
			f.Rotate(fileName(i + 2))
		}
		s = append(s, sourceFile{File: f, generation: 1})
	}
	s[0].opens = &Generation{Source: binlogtest.Server(1)}
	return s
}

// withFailover adds a promoted server whose first file has the name of the old
// primary's first, repeats its last transaction, and goes on with three of its own.
func (s source) withFailover(last gtid.Number) source {
	f := binlogtest.NewFile(fileName(1), 2000, binlogtest.Range(1, 1, last-1))
	f.Transaction(binlogtest.ID(1, last), 33)
	for n := range gtid.Number(3) {
		f.Transaction(binlogtest.ID(2, n+1), 77)
	}
	had := binlogtest.Range(1, 1, last)
	return append(s, sourceFile{f, 2, &Generation{Source: binlogtest.Server(2), Continues: true, Inherited: had, Repeats: had}})
}

func (s source) find(generation GenerationNumber, name string) int {
	return slices.IndexFunc(s, func(f sourceFile) bool { return f.generation == generation && f.Name == name })
}

// feed sends what the log lacks, as upstream would, and calls after for each event.
func (s source) feed(l *Log, after func(binlog.Event) error) error {
	w := l.Writer()
	if err := w.Rewind(); err != nil {
		return err
	}
	first, offset := 0, binlog.FirstOffset
	tail, resuming := w.Tail()
	if resuming {
		first, offset = s.find(tail.Generation.Number, tail.End.File), tail.End.Offset
	}
	for _, f := range s[first:] {
		var err error
		switch {
		case resuming:
		case f.opens != nil:
			err = w.BeginGeneration(*f.opens, f.Name)
		default:
			err = w.BeginFile(f.Name)
		}
		for _, e := range f.Events(offset) {
			if err == nil {
				err = w.Append(e)
			}
			if err == nil && after != nil {
				err = after(e)
			}
		}
		if err != nil {
			return err
		}
		resuming, offset = false, binlog.FirstOffset
	}
	return w.Flush()
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mirror returns an open log on the real disk that holds all of s.
func mirror(t testing.TB, s source, options Options) *Log {
	t.Helper()
	l := must(Open(t.TempDir(), options))(t)
	t.Cleanup(func() { _ = l.Close() })
	check(t, s.feed(l, nil))
	return l
}

func reopen(t testing.TB, l *Log) *Log {
	t.Helper()
	_ = l.Close() // it may be closed already
	again := must(Open(l.dir, l.options))(t)
	t.Cleanup(func() { _ = again.Close() })
	return again
}

// readFile returns what a reader gets of one file.
func readFile(t testing.TB, l *Log, f File) []byte {
	t.Helper()
	r := must(l.OpenFile(f))(t)
	defer r.Close()
	data := []byte(binlog.Magic)
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			return data
		}
		check(t, err)
		data = append(data, e...)
	}
}

// checkPrefix asserts that the log is a run of the source's files, the last cut
// between transactions, and returns how far it reaches.
func (s source) checkPrefix(t testing.TB, l *Log) (file int, end binlog.Offset) {
	t.Helper()
	files := l.Files()
	if len(files) == 0 {
		return -1, 0
	}
	first := s.find(files[0].Generation, files[0].Name)
	for i, f := range files {
		want, got := s[first+i], readFile(t, l, f)
		if f.Name != want.Name || !bytes.HasPrefix(want.Bytes, got) || i < len(files)-1 && len(got) != len(want.Bytes) {
			t.Fatalf("%s is not the source's %s", f.Path(), want.Name)
		}
		if rest := want.Events(f.Size); len(rest) > 0 && !rest[0].Kind().IsGTID() && rest[0].Kind() != binlog.KindRotate {
			t.Fatalf("%s ends at %d, before a %v event", f.Path(), f.Size, rest[0].Kind())
		}
	}
	return first + len(files) - 1, files[len(files)-1].Size
}

func (s source) checkWhole(t testing.TB, l *Log) {
	t.Helper()
	if file, end := s.checkPrefix(t, l); file != len(s)-1 || end != s[file].End() {
		t.Fatalf("the log ends in file %d at %d", file, end)
	}
}

func editFile(t testing.TB, l *Log, path string, edit func([]byte) []byte) {
	t.Helper()
	path = filepath.Join(l.dir, path)
	check(t, os.WriteFile(path, edit(must(os.ReadFile(path))(t)), 0o600))
}
