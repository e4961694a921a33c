package upstream

import (
	"context"
	"net"
	"syscall"
	"time"
)

// A source that has sent floodBytes more than floodRate allows is sending a
// backlog or a large transaction, and nobody counts microseconds.
const (
	floodRate  = 50 // bytes a microsecond
	floodBytes = 1 << 20
	floodPause = 2 * time.Millisecond
)

// socket lies under any TLS and compression, where it alone can tell that the
// source has nothing more for now. It cuts a stream into batches: one for each
// commit while the relay keeps up, and large ones in a flood. mysqld sends 16 KiB
// at a time, and storing each piece by itself costs more than its bytes do.
type socket struct {
	net.Conn
	raw syscall.RawConn

	// endBatch, if set, is called by Read before it waits, and after each readSize
	// bytes. It reports whether the source is waiting for an answer.
	endBatch func() (awaited bool, _ error)
	batch    int  // bytes since then
	drained  bool // the last read took all that there was

	level    int64 // bytes that came faster than floodRate
	levelled time.Time
}

func dial(ctx context.Context, address string, deadline time.Time) (*socket, error) {
	conn, err := (&net.Dialer{Deadline: deadline}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	raw, err := conn.(*net.TCPConn).SyscallConn() //nolint:forcetypeassert // as dialled
	return &socket{Conn: conn, raw: raw}, err
}

func (s *socket) Read(b []byte) (n int, err error) {
	if s.endBatch == nil {
		return s.Conn.Read(b)
	}
	if !s.drained && s.batch < readSize {
		// Without waiting. The read below meets any failure again, or the end that follows it.
		_ = s.raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), b) })
	}
	if n <= 0 {
		if err := s.nextBatch(); err != nil {
			return 0, err
		}
		n, err = s.Conn.Read(b)
	}
	s.batch, s.drained = s.batch+n, n < len(b)
	return n, err
}

func (s *socket) nextBatch() error {
	awaited, err := s.endBatch()
	if err != nil {
		return err
	}
	now := time.Now()
	ebbed := min(s.level, now.Sub(s.levelled).Microseconds()*floodRate)
	s.level, s.levelled, s.batch = min(s.level-ebbed+int64(s.batch), 2*floodBytes), now, 0
	if awaited {
		s.level = 0
	}
	if s.drained && s.level > floodBytes {
		time.Sleep(floodPause)
	}
	return s.SetReadDeadline(now.Add(silenceTimeout))
}
