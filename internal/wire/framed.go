package wire

import (
	"net"
	"os"
)

// Framed is a run of packets that any number of connections can send without
// copying it. It lives in a file in memory and never changes, since the kernel
// holds on to its pages until each peer has them.
type Framed struct {
	file *os.File
	size int64
	// First numbers the first packet; next, the one after the last.
	First, next uint8
}

// NewFramed records what write sends, up to limit bytes. It fails where the
// system has no files in memory.
func NewFramed(first uint8, limit int, write func(*Conn) error) (*Framed, error) {
	file, err := newMemoryFile()
	if err != nil {
		return nil, err
	}
	c := NewConn(&recorder{file: file, room: limit})
	c.sequence = first
	if err = write(c); err == nil {
		err = c.Flush()
	}
	if err != nil {
		_ = file.Close() // nothing is lost with it
		return nil, err
	}
	return &Framed{file, c.Sent(), first, c.sequence}, nil
}

// recorder is as much of a socket as a Conn without timeouts needs for writing.
type recorder struct {
	net.Conn
	file *os.File
	room int
}

func (r *recorder) Write(b []byte) (int, error) {
	if r.room -= len(b); r.room < 0 {
		return 0, ErrTooLarge
	}
	return r.file.Write(b)
}

// Close frees the packets once the sends in progress have ended.
func (f *Framed) Close() { _ = f.file.Close() } // nothing is lost with it

// TakesFramed reports whether packets go to the socket as they are, with no TLS or compression.
func (c *Conn) TakesFramed() bool { return c.hurrier != nil && c.socket == net.Conn(c.hurrier) }

// WriteFramed sends what is buffered, then f, which must start at the
// connection's Sequence. It reports false, and sends none of f, if f is closed.
func (c *Conn) WriteFramed(f *Framed) (sent bool, _ error) {
	if err := c.Flush(); err != nil {
		return false, err
	}
	source, err := f.file.SyscallConn()
	if err == nil {
		err = source.Control(func(fd uintptr) { c.failed = c.sendFile(fd, f.size) })
	}
	if err != nil {
		return false, nil //nolint:nilerr // closed, which the caller makes up for
	}
	c.sequence = f.next
	c.sent.Add(f.size)
	return true, c.failed
}
