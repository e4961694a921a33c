package dump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/relaylog"
)

const (
	// defaultWriteTimeout is MySQL's net_write_timeout.
	defaultWriteTimeout = time.Minute
	// stopGrace lets a write finish when a dump is stopped, so that the reason
	// can follow it as a packet of its own.
	stopGrace = time.Second
)

// ErrHungUp is Send's error when the reader has left.
var ErrHungUp = errors.New("the reader hung up")

// Source is what a dump needs to know of the primary.
type Source interface {
	// Variables are the primary's global variables, nil before the first contact.
	Variables() map[string]string
	// HasPosition and HasGTIDs ask the primary whether a reader's coordinate exists.
	HasPosition(ctx context.Context, pos binlog.Position) relaylog.Answer
	HasGTIDs(ctx context.Context, set gtid.Set) relaylog.Answer
}

// Sender serves dumps of one log.
type Sender struct {
	Log      *relaylog.Log
	Source   Source
	ServerID binlog.ServerID
	Filters  *Filters // nil if no one has any

	shared   sharedStretches
	couriers couriers
}

// Send streams the log until the reader leaves, ctx ends or, for a reader that
// does not wait, the log does. If it returns a *mysql.MyError, the stream
// stands between packets and the error is for the reader. Close conn afterwards.
func (s *Sender) Send(ctx context.Context, conn *wire.Conn, req Request) error {
	conn.WriteTimeout = cmp.Or(req.WriteTimeout, defaultWriteTimeout)
	ctx, release := watch(ctx, conn)
	defer release()

	s.admit(&req)
	reader, err := s.open(ctx, conn, &req)
	if err != nil {
		return explainAway(&req, err)
	}
	defer reader.Close()
	st := newStream(s, conn, req, reader)
	defer st.idle.Stop()
	defer s.couriers.leave(st)
	err = st.run(ctx)
	if _, broken := errors.AsType[*brokenError](err); broken || err == nil {
		return err
	}
	return explainAway(&req, forReader(err))
}

// explainAway tells a reader that will not come back by itself why its dump ends.
func explainAway(req *Request, err error) error {
	if errors.Is(err, relaylog.ErrArchiveAway) && !req.blocks() {
		return mysql.NewError(mysql.ER_UNKNOWN_ERROR, err.Error())
	}
	return err
}

// watch returns a context that also ends when the reader hangs up, and sees to
// it that a write which is stuck does not outlast the context.
func watch(ctx context.Context, conn *wire.Conn) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	_ = conn.Socket().SetReadDeadline(time.Time{}) // a closed socket fails the read below
	listening := make(chan struct{})
	go func() {
		defer close(listening)
		_ = conn.AwaitHangUp()
		cancel(ErrHungUp)
	}()
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-listening:
		case <-time.After(stopGrace):
		}
		if errors.Is(context.Cause(ctx), ErrHungUp) || !isClosed(listening) {
			_ = conn.Close()
		}
	})
	return ctx, func() {
		stop()
		_ = conn.Socket().SetReadDeadline(time.Now())
		<-listening
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// brokenError means that the stream may stand inside a packet, so that nothing
// more can be said to the reader.
type brokenError struct{ error }

func (e *brokenError) Unwrap() error { return e.error }

func broken(err error) error {
	if err == nil {
		return nil
	}
	return &brokenError{err}
}

// fatal is error 1236, at which a replica stops and shows the text.
func fatal(format string, args ...any) error {
	return mysql.NewError(mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG, fmt.Sprintf(format, args...))
}

// forReader makes error 1236 of a fault in the log that will not pass. After
// any other, the connection just closes and a replica tries again.
func forReader(err error) error {
	if _, damaged := errors.AsType[*relaylog.DamageError](err); damaged || errors.Is(err, relaylog.ErrEvicted) {
		return fatal("The relay cannot read its log: %v", err)
	}
	return err
}
