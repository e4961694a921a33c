package vfs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
)

// OS is the real file system.
var OS FS = osFS{}

type osFS struct{}

func (osFS) Open(name string) (File, error) { return open(name, os.O_RDONLY) }

func (osFS) Edit(name string) (File, error) { return open(name, os.O_RDWR|os.O_CREATE) }

func (osFS) Create(name string) (File, error) { return open(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC) }

// open spares the four system calls with which os.OpenFile finds out that a
// regular file cannot be polled.
func open(name string, flag int) (File, error) {
	for {
		fd, err := syscall.Open(name, flag|syscall.O_CLOEXEC, 0o600)
		if err == nil {
			return os.NewFile(uintptr(fd), name), nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return nil, &os.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

func (osFS) Names(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(0)
}

func (osFS) Stat(name string) (Info, error) {
	info, err := os.Stat(name)
	if err != nil {
		return Info{}, err
	}
	return Info{info.Size(), info.ModTime()}, nil
}

func (osFS) Rename(from, to string) error { return os.Rename(from, to) }

func (osFS) Remove(name string) error { return os.Remove(name) }

func (o osFS) MakeDir(name string) error {
	if err := os.MkdirAll(name, 0o700); err != nil {
		return err
	}
	// A parent that the relay may not read is one in which it made nothing.
	if err := o.SyncDir(filepath.Dir(name)); !errors.Is(err, os.ErrPermission) {
		return err
	}
	return nil
}

func (osFS) SyncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (osFS) Lock(name string) (io.Closer, error) {
	if err := checkOwner(name, os.Geteuid()); err != nil {
		return nil, err
	}
	lock := flock.New(name, flock.SetPermissions(0o600))
	held, err := lock.TryLock()
	if err == nil && !held {
		err = ErrLocked
	}
	return lock, err
}

// checkOwner keeps root out of a folder whose lock is another user's. That user
// could not read the files that root would replace.
func checkOwner(lock string, user int) error {
	var stat syscall.Stat_t
	if known := syscall.Stat(lock, &stat) == nil; !known || user != 0 || stat.Uid == 0 {
		return nil
	}
	return fmt.Errorf("%s belongs to user %d, who could not read what root writes there: run this with sudo -u '#%[2]d', or give the folder to root", lock, stat.Uid)
}
