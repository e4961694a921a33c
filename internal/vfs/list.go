package vfs

import "fmt"

// List is a file that usually grows at its end, and is now and then replaced.
// A crash can tear what was appended after the last Sync. It serves one
// goroutine at a time.
type List struct {
	fsys  FS
	name  string
	size  int64
	stale bool
	file  File // nil until it is needed
}

// NewList returns the List in the named file. It starts stale, since nothing
// shows whether the last process's syncs worked.
func NewList(fsys FS, name string) *List { return &List{fsys: fsys, name: name, stale: true} }

// Stale reports whether only Replace will do: at first, and after any failure.
func (l *List) Stale() bool { return l.stale }

// Append adds to the file, without a sync.
func (l *List) Append(data []byte) error {
	return l.change(func() error {
		_, err := l.file.WriteAt(data, l.size)
		l.size += int64(len(data))
		return err
	})
}

// Sync makes what was appended last.
func (l *List) Sync() error { return l.change(func() error { return l.file.Sync() }) }

func (l *List) change(do func() error) (err error) {
	if l.stale {
		return fmt.Errorf("%s must first be written anew", l.name)
	}
	if l.file == nil {
		if l.file, err = l.fsys.Edit(l.name); err != nil {
			l.file = nil
			return err
		}
	}
	err = do()
	l.stale = err != nil
	return err
}

// Replace gives the file new contents, which last.
func (l *List) Replace(data []byte) error {
	_ = l.Close() // of the old contents
	err := Replace(l.fsys, l.name, data)
	l.size, l.stale = int64(len(data)), err != nil
	return err
}

// Close closes the file until it is next needed.
func (l *List) Close() error {
	file := l.file
	if l.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
