package wire

import (
	"errors"
	"net"
	"sync"
	"syscall"
)

// hurrier lies under any TLS and compression. In a hurry it never waits: what
// the socket does not take at once is kept for later.
type hurrier struct {
	net.Conn
	raw syscall.RawConn

	mu       sync.Mutex // guards the rest; closing a TLS connection writes too
	hurrying bool
	holding  bool // all that is written goes to the backlog
	backlog  []byte

	// The arguments and results of writeOnce, so that a write allocates nothing.
	writeOnce func(fd uintptr)
	offered   []byte
	taken     int
	err       error
}

func newHurrier(socket *net.TCPConn) (*hurrier, error) {
	raw, err := socket.SyscallConn()
	h := &hurrier{Conn: socket, raw: raw}
	h.writeOnce = func(fd uintptr) { h.taken, h.err = syscall.Write(int(fd), h.offered) }
	return h, err
}

func (h *hurrier) Write(b []byte) (int, error) {
	h.mu.Lock()
	if !h.hurrying && !h.holding {
		h.mu.Unlock()
		return h.Conn.Write(b)
	}
	defer h.mu.Unlock()
	h.offered, h.taken, h.err = b, 0, nil
	if len(h.backlog) == 0 && !h.holding {
		if err := h.raw.Control(h.writeOnce); err != nil {
			return 0, err
		}
	}
	if h.offered = nil; h.err != nil && !errors.Is(h.err, syscall.EAGAIN) && !errors.Is(h.err, syscall.EINTR) {
		return 0, h.err
	}
	h.backlog = append(h.backlog, b[max(0, h.taken):]...)
	return len(b), nil
}

// Hurry makes writes return at once until Settle, so that one goroutine can
// serve many connections. It reports false if the socket cannot do that.
func (c *Conn) Hurry() bool {
	if h := c.hurrier; h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.hurrying, c.hurrying = true, true
	}
	return c.hurrying
}

// Backlogged reports whether hurried writes have left bytes for Settle to send.
func (c *Conn) Backlogged() bool {
	c.hurrier.mu.Lock()
	defer c.hurrier.mu.Unlock()
	return len(c.hurrier.backlog) > 0
}

// Settle ends a Hurry, and waits until what it left has been sent.
func (c *Conn) Settle() error {
	h := c.hurrier
	h.mu.Lock()
	backlog := h.backlog
	h.hurrying, h.backlog, c.hurrying = false, nil, false
	h.mu.Unlock()
	if len(backlog) > 0 && c.failed == nil {
		if c.failed = c.armWrite(); c.failed == nil {
			_, c.failed = h.Conn.Write(backlog)
		}
	}
	return c.failed
}
