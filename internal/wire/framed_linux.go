package wire

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

func newMemoryFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("packets", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "packets"), nil
}

// sendFile gives each piece that the socket takes a WriteTimeout of its own.
func (c *Conn) sendFile(source uintptr, size int64) error {
	for offset := int64(0); offset < size; {
		if err := c.armWrite(); err != nil {
			return err
		}
		var n int
		var sendErr error
		err := c.hurrier.raw.Write(func(socket uintptr) bool {
			n, sendErr = unix.Sendfile(int(socket), int(source), &offset, int(size-offset))
			return !errors.Is(sendErr, unix.EAGAIN)
		})
		switch {
		case err != nil:
			return err
		case sendErr != nil && !errors.Is(sendErr, unix.EINTR):
			return os.NewSyscallError("sendfile", sendErr)
		case n == 0:
			return io.ErrShortWrite
		}
	}
	return nil
}
