package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"golang.org/x/sys/unix"

	"github.com/mysql-relay/relay/integration/harness"
)

// audience times the commits that reach many live readers. They stand for
// replicas on other machines, so one thread reads them all: a goroutine for
// each would take more CPU than the server, and add its own wait to the delay.
type audience struct {
	epoll     int
	listeners []listener
	delays    []time.Duration
}

type listener struct {
	*harness.Stream
	committed time.Time // of the transaction that is arriving
}

func (b *bench) newAudience(e harness.Endpoint, request harness.DumpRequest, readers int) *audience {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	harness.Check(b, err)
	a := &audience{epoll: epoll}
	for i := range readers {
		stream := e.Dump(b, request)
		stream.Until(b, replication.FORMAT_DESCRIPTION_EVENT)
		harness.Check(b, unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, stream.Poll(b), &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(i)}))
		a.listeners = append(a.listeners, listener{Stream: stream})
	}
	return a
}

func (a *audience) leave() {
	for _, l := range a.listeners {
		l.Close()
	}
	_ = unix.Close(a.epoll) // nothing is lost with it
}

// listen returns when every reader has had that many commits.
func (a *audience) listen(commits int) error {
	all := commits * len(a.listeners)
	a.delays = make([]time.Duration, 0, all)
	ready := make([]unix.EpollEvent, len(a.listeners))
	for len(a.delays) < all {
		n, err := unix.EpollWait(a.epoll, ready, int(harness.Patience.Milliseconds()))
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return err
		case n == 0:
			return fmt.Errorf("only %d of %d deliveries came", len(a.delays), all)
		}
		for _, event := range ready[:n] {
			if err := a.read(&a.listeners[event.Fd]); err != nil && !errors.Is(err, unix.EAGAIN) {
				return err
			}
		}
	}
	return nil
}

// read times what has arrived, by the commit time that the primary puts in each GTID event.
func (a *audience) read(l *listener) error {
	const commitTimeOffset, commitTimeMask = 42, 1<<55 - 1
	for more := true; more; more = l.Unread() > 0 {
		event, err := l.Next()
		if err != nil {
			return err
		}
		switch event.Type() {
		case replication.GTID_EVENT:
			l.committed = time.UnixMicro(int64(binary.LittleEndian.Uint64(event.Body()[commitTimeOffset:]) & commitTimeMask))
		case replication.XID_EVENT:
			a.delays = append(a.delays, time.Since(l.committed))
		}
	}
	return nil
}
