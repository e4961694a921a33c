package logread

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/mysql-relay/relay/internal/vfs"
)

// input is a file or a pipe that the user has named.
type input struct {
	path string // "-" for standard input
	name string // what positions call it
	mode fs.FileMode
	size int64 // of a pipe, known once it is opened
}

// look finds out the input's mode and present size.
func (in *input) look() error {
	stat := func() (fs.FileInfo, error) { return os.Stat(in.path) }
	if in.path == "-" {
		stat = os.Stdin.Stat
	}
	info, err := stat()
	if err != nil {
		return err
	}
	if in.mode = info.Mode(); in.mode.IsRegular() {
		in.size = info.Size()
	}
	return nil
}

// open opens a file, or copies a pipe to a temporary one.
func (in *input) open() (file vfs.File, err error) {
	switch {
	case in.mode.IsDir():
		return nil, errors.New("it is a folder: name the binlog files in it, or use --config for a relay's log")
	case in.path == "-" && in.mode.IsRegular():
		return os.Stdin, nil
	case in.path == "-":
		return in.copy(os.Stdin)
	case in.mode.IsRegular():
		file, err = vfs.OS.Open(in.path)
		return file, errors.Unwrap(err) // the caller names the path
	}
	pipe, err := os.Open(in.path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer pipe.Close()
	return in.copy(pipe)
}

func (in *input) copy(pipe io.Reader) (vfs.File, error) {
	copied, err := vfs.TempFile()
	if err != nil {
		return nil, err
	}
	in.size, err = io.Copy(copied, pipe)
	return copied, err
}
