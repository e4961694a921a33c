package logread

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/progress"
	"github.com/mysql-relay/relay/internal/vfs"
)

const (
	// A writer gets this long to finish the transaction that a file ends in.
	writerPatience = time.Second
	writerPoll     = 20 * time.Millisecond

	// A start position beyond this is jumped to. One before it is read up to,
	// which costs little and may pass the definitions of the tables.
	seekBeyond = 16 << 20
)

// files is a Source over binlog files.
type files struct {
	inputs    []input // from the one being read on
	selection *Selection
	terminal  *progress.Terminal
	// done is the size of the files that have been read, and total that of all.
	done, total int64

	Stretch
	file vfs.File
	size binlog.Offset // as it first was; reading goes further only to end a transaction
}

// OpenFiles returns a Source over the files at paths, of which "-" is standard
// input. It ties the positions in selection to them.
func OpenFiles(paths []string, selection *Selection, terminal *progress.Terminal) (Source, error) {
	if len(paths) > 1 { // as a pattern such as binlog.* brings in
		paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return filepath.Ext(path) == ".index" })
	}
	if len(paths) == 0 {
		return nil, errors.New("name the binlog files themselves, not their index")
	}
	names := make([]string, len(paths))
	taken := make(map[string]bool, len(paths))
	for i, path := range paths {
		if names[i] = filepath.Base(path); taken[names[i]] {
			names[i] = path
		}
		taken[names[i]] = true
	}
	first, last, err := selection.resolve(names)
	if err != nil {
		return nil, err
	}
	f := &files{selection: selection, terminal: terminal}
	for i := first; i <= last; i++ {
		in := input{path: paths[i], name: names[i]}
		if err := in.look(); err != nil {
			return nil, err
		}
		if f.inputs, f.total = append(f.inputs, in), f.total+in.size; i > first {
			if err := f.checkOrder(paths[i-1], paths[i]); err != nil {
				return nil, err
			}
		}
	}
	return f, nil
}

// checkOrder judges by the names, where they are those that a server gives.
func (f *files) checkOrder(previous, next string) error {
	split := func(path string) (stem string, number int) {
		number, _ = strconv.Atoi(strings.TrimPrefix(filepath.Ext(path), "."))
		return strings.TrimSuffix(path, filepath.Ext(path)), number
	}
	stem, a := split(previous)
	switch nextStem, b := split(next); {
	case stem != nextStem || a == 0 || b == 0:
	case b <= a:
		return fmt.Errorf("%s is named after %s: name each file once, oldest first, also with --undo", next, previous)
	case b > a+1:
		f.terminal.Notice("the files between %s and %s are not read", previous, next)
	}
	return nil
}

func (f *files) Next(context.Context) (*Stretch, error) {
	for f.file == nil || f.Offset() >= f.size {
		if f.file != nil {
			if !f.Closed {
				f.terminal.Notice("%s was not closed by its server: it is still being written, or was cut short; it was read up to %d", f.inputs[0].path, f.Offset())
			}
			f.inputs, f.done = f.inputs[1:], f.done+int64(f.size)
			f.Close()
		}
		if len(f.inputs) == 0 {
			return nil, io.EOF
		}
		if err := f.open(&f.inputs[0]); err != nil {
			return nil, fmt.Errorf("%s: %w", f.inputs[0].path, err)
		}
	}
	return &f.Stretch, nil
}

func (f *files) Fault(ctx context.Context, err error, at, whole binlog.Offset) error {
	mend := fmt.Sprintf("to read the whole transactions before that, add --stop-position %s:%d", f.File, whole)
	switch {
	case !errors.Is(err, io.EOF) && !errors.Is(err, binlog.ErrTruncated):
		return fmt.Errorf("%s is damaged at %d: %w; %s", f.inputs[0].path, at, err, mend)
	case f.grows(ctx):
		return nil
	default:
		return fmt.Errorf("%s is cut short at %d, inside a transaction; %s", f.inputs[0].path, f.Limit(), mend)
	}
}

// grows waits for a writer to add to the file.
func (f *files) grows(ctx context.Context) bool {
	for deadline := time.Now().Add(writerPatience); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(writerPoll) {
		if in := &f.inputs[0]; in.look() == nil && binlog.Offset(in.size) > f.Limit() {
			f.SetLimit(binlog.Offset(in.size))
			return true
		}
	}
	return false
}

func (f *files) open(in *input) (err error) {
	if f.file, err = in.open(); err != nil {
		return err
	}
	f.size = binlog.Offset(in.size)
	f.Stretch = Stretch{Scanner: binlog.NewScanner(f.file, 0, f.size), File: in.name}
	format, err := f.ReadFormat()
	if errors.Is(err, binlog.ErrTruncated) {
		return fmt.Errorf("not a binary log, or one cut short at %d bytes", f.size)
	} else if err != nil {
		return err
	}
	f.Format = &format
	if start := f.selection.Start; start.File != f.File || start.Offset <= seekBeyond || !f.opensTransaction(start.Offset) {
		f.SeekTo(binlog.FirstOffset)
	}
	return f.selection.checkStart(binlog.Position{File: f.File, Offset: f.size})
}

func (f *files) opensTransaction(at binlog.Offset) bool {
	f.SeekTo(at)
	e, err := f.Peek()
	return err == nil && e.Kind().IsGTID() && e.LogPos() == uint32(at)+uint32(e.Size()) && f.Format.Verify(e) == nil
}

// Missing is nil, since the user has said which files to read.
func (*files) Missing() error { return nil }

func (f *files) Progress() (done, total int64) {
	if f.file == nil {
		return f.done, f.total
	}
	return f.done + int64(f.Offset()), f.total
}

func (f *files) Close() {
	if f.Scanner != nil {
		f.Release()
	}
	if f.file != nil {
		f.file.Close()
		f.file = nil
	}
}
