package harness

import (
	"io"
	"net"
	"syscall"
	"time"
)

// Poll takes a plain stream away from Go's poller, for a caller that watches
// the descriptor itself. From then on Next never waits: it fails with
// syscall.EAGAIN, and may be called again.
func (s *Stream) Poll(t T) (fd int) {
	socket, ok := s.conn.(syscall.Conn)
	if !ok {
		t.Fatalf("cannot poll a %T", s.conn)
	}
	raw, err := socket.SyscallConn()
	Check(t, err)
	Check(t, raw.Control(func(own uintptr) { fd, err = syscall.Dup(int(own)) }))
	Check(t, err)
	syscall.CloseOnExec(fd)
	s.Close()
	s.conn = &polled{fd: fd}
	return fd
}

// Unread counts the bytes that have arrived and that Next has not returned.
func (s *Stream) Unread() int { return s.end - s.start }

// polled is as much of a net.Conn as a Stream uses.
type polled struct {
	net.Conn
	fd int
}

func (p *polled) Read(b []byte) (int, error) {
	n, err := syscall.Read(p.fd, b)
	if n == 0 {
		return 0, io.EOF
	}
	return max(n, 0), err
}

func (p *polled) SetReadDeadline(time.Time) error { return nil }

func (p *polled) Close() error {
	fd := p.fd
	p.fd = -1
	return syscall.Close(fd)
}
