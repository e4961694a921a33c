// Package vfs is the little of a file system that the relay needs, so that
// tests can put one underneath that fails, fills up or loses power.
package vfs

import (
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"time"
)

// FS holds files that only their owner can read. A new, renamed or removed
// name lasts once its folder is synced.
type FS interface {
	// Open opens a file for reading.
	Open(name string) (File, error)
	// Edit opens a file for reading and writing, and creates it if need be.
	Edit(name string) (File, error)
	// Create is Edit for a file that starts empty.
	Create(name string) (File, error)
	Stat(name string) (Info, error)
	// Names lists a folder, in any order.
	Names(dir string) ([]string, error)
	Rename(from, to string) error
	Remove(name string) error
	// MakeDir creates a folder that lasts, if it is missing.
	MakeDir(name string) error
	SyncDir(name string) error
	// Lock fails with ErrLocked while another process holds the named lock.
	Lock(name string) (io.Closer, error)
}

// File is an open file. What is written lasts once Sync has succeeded.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

// Info describes a file.
type Info struct {
	Size     int64
	Modified time.Time
}

// ErrLocked is Lock's error when the lock is taken.
var ErrLocked = errors.New("locked by another process")

// ReadFile returns a whole file.
func ReadFile(fsys FS, name string) ([]byte, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.NewSectionReader(f, 0, 1<<62))
}

// Replace gives a file new contents. A crash leaves the old or the new.
func Replace(fsys FS, name string, data []byte) error {
	return ReplaceWith(fsys, name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// ReplaceJSON is Replace for a value, which it lays out for people to read.
func ReplaceJSON(fsys FS, name string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return Replace(fsys, name, append(data, '\n'))
}

// ReplaceWith is Replace for contents that are streamed. If write fails, the
// old contents stay.
func ReplaceWith(fsys FS, name string, write func(io.Writer) error) error {
	draft := filepath.Join(filepath.Dir(name), "."+filepath.Base(name)+".new")
	f, err := fsys.Create(draft)
	if err != nil {
		return err
	}
	if err = write(io.NewOffsetWriter(f, 0)); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = fsys.Rename(draft, name)
	}
	if err != nil {
		_ = fsys.Remove(draft) // the next attempt overwrites it anyway
		return err
	}
	return fsys.SyncDir(filepath.Dir(name))
}
