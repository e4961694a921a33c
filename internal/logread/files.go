package logread

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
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
	paths     []string
	selection *Selection
	terminal  *Terminal
	// done is the size of the files that have been read, and total that of all.
	done, total int64

	file    *os.File
	name    string
	scanner *binlog.Scanner
	format  *binlog.Format
	size    binlog.Offset // when it was opened; reading goes on only to end a transaction
	tracker binlog.Tracker
	whole   binlog.Offset // the end of the last whole transaction
	closed  bool          // by a Rotate or Stop event
}

// OpenFiles returns a Source over the files at paths, of which "-" is standard
// input. It ties the positions in selection to them.
func OpenFiles(paths []string, selection *Selection, terminal *Terminal) (Source, error) {
	if len(paths) > 1 { // as a pattern such as binlog.* brings in
		paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return filepath.Ext(path) == ".index" })
	}
	if len(paths) == 0 {
		return nil, errors.New("name the binlog files themselves, not their index")
	}
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = filepath.Base(path)
	}
	first, last, err := selection.resolve(names)
	if err != nil {
		return nil, err
	}
	f := &files{paths: paths[first : last+1], selection: selection, terminal: terminal}
	for i, path := range f.paths {
		if path != "-" {
			info, err := os.Stat(path)
			if err != nil {
				return nil, err
			}
			f.total += info.Size()
		}
		if i > 0 {
			if err := f.checkOrder(f.paths[i-1], path); err != nil {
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

func (f *files) Next(ctx context.Context, r *Record) error {
	for {
		if f.file == nil {
			if len(f.paths) == 0 {
				return io.EOF
			}
			if err := f.open(f.paths[0]); err != nil {
				return fmt.Errorf("%s: %w", f.paths[0], err)
			}
		}
		at := binlog.Position{File: f.name, Offset: f.scanner.Offset()}
		if at.Offset == f.whole && f.endsAt(at) {
			if err := f.leave(at); err != nil {
				return err
			}
			continue
		}
		event, err := f.scanner.Next()
		if err == nil {
			*r = Record{Event: event, Position: at, End: f.scanner.Offset()}
			return f.check(r)
		}
		if !errors.Is(err, io.EOF) && !errors.Is(err, binlog.ErrTruncated) {
			return f.damaged(at, err)
		}
		if !f.grows(ctx) {
			return fmt.Errorf("%s is cut short at %d, inside a transaction: to read the whole ones before it, add --stop-position %s:%d",
				f.paths[0], f.scanner.Limit(), f.name, f.whole)
		}
	}
}

// endsAt reports whether nothing is to be read from a place between transactions on.
func (f *files) endsAt(at binlog.Position) bool {
	stop := f.selection.Stop
	return at.Offset >= f.size || len(f.paths) == 1 && stop.Offset != 0 && at.Offset >= stop.Offset
}

func (f *files) leave(at binlog.Position) error {
	if start := f.selection.Start; start.File == at.File && start.Offset > at.Offset {
		return fmt.Errorf("the start position %v is past the end of that file, at %d", start, at.Offset)
	}
	if !f.closed && at.Offset >= f.size {
		f.terminal.Notice("%s was not closed by its server: it is still being written, or was cut short; it was read up to %d", f.paths[0], at.Offset)
	}
	f.paths, f.done = f.paths[1:], f.done+int64(f.size)
	return f.Close()
}

func (f *files) check(r *Record) error {
	var err error
	kind := r.Event.Kind()
	if kind == binlog.KindFormatDescription {
		f.format = new(binlog.Format)
		*f.format, err = binlog.ParseFormat(r.Event)
	} else {
		err = f.format.Verify(r.Event)
	}
	whole := false
	if err == nil {
		whole, err = f.tracker.Step(f.format, r.Event)
	}
	if err != nil {
		return f.damaged(r.Position, err)
	}
	if r.Format, f.closed = f.format, kind == binlog.KindRotate || kind == binlog.KindStop; whole {
		f.whole = r.End
	}
	return nil
}

func (f *files) damaged(at binlog.Position, err error) error {
	return fmt.Errorf("%s is damaged at %d: %w; to read the transactions before it, add --stop-position %s:%d", f.paths[0], at.Offset, err, f.name, f.whole)
}

// grows waits for a writer to add to the file.
func (f *files) grows(ctx context.Context) bool {
	for deadline := time.Now().Add(writerPatience); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(writerPoll) {
		if info, err := f.file.Stat(); err == nil && binlog.Offset(info.Size()) > f.scanner.Limit() {
			f.scanner.SetLimit(binlog.Offset(info.Size()))
			return true
		}
	}
	return false
}

func (f *files) open(path string) (err error) {
	if f.file, err = openSeekable(path); err != nil {
		return err
	}
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	f.name, f.size, f.tracker, f.closed = filepath.Base(path), binlog.Offset(info.Size()), binlog.Tracker{}, false
	f.scanner = binlog.NewScanner(f.file, 0, f.size)
	format, err := f.scanner.ReadFormat()
	if errors.Is(err, binlog.ErrTruncated) {
		return fmt.Errorf("not a binary log, or one cut short at %d bytes", f.size)
	} else if err != nil {
		return err
	}
	f.format, f.whole = &format, binlog.FirstOffset
	if start := f.selection.Start; start.File == f.name && start.Offset > seekBeyond && f.opensTransaction(start.Offset) {
		f.whole = start.Offset
	}
	f.scanner.SeekTo(f.whole)
	return nil
}

func (f *files) opensTransaction(at binlog.Offset) bool {
	f.scanner.SeekTo(at)
	e, err := f.scanner.Peek()
	return err == nil && e.Kind().IsGTID() && e.LogPos() == uint32(at)+uint32(e.Size()) && f.format.Verify(e) == nil
}

// openSeekable opens a file, or copies a pipe to a temporary one.
func openSeekable(path string) (file *os.File, err error) {
	if file = os.Stdin; path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, errors.Unwrap(err) // the caller names the path
		}
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		return file, nil
	}
	defer file.Close()
	if err == nil && info.IsDir() {
		return nil, errors.New("it is a folder: name the binlog files in it, or use --config for a relay's log")
	}
	copied, err := TempFile()
	if err == nil {
		_, err = io.Copy(copied, file)
	}
	return copied, err
}

// TempFile returns a private file that is gone when it is closed.
func TempFile() (*os.File, error) {
	file, err := os.CreateTemp("", "relay-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder with room", err)
	}
	return file, os.Remove(file.Name())
}

func (f *files) Progress() (done, total int64) {
	if f.file == nil {
		return f.done, f.total
	}
	return f.done + int64(f.scanner.Offset()), f.total
}

func (f *files) Close() error {
	if f.file == nil {
		return nil
	}
	if f.scanner != nil {
		f.scanner.Release()
	}
	file := f.file
	f.file = nil
	return file.Close()
}
