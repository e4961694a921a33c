package dump

import (
	"context"
	"math"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
)

// idling is the part of a stream's state that times its heartbeats.
type idling struct {
	idle       *time.Timer // for the next heartbeat
	timerFired bool
	lastSent   time.Time
}

func (st *stream) sendHeartbeat(at binlog.Position) error {
	// A heartbeat moves a replica's count forward, but one below it is fatal.
	if st.ahead > 0 {
		if err := st.jumpTo(at); err != nil {
			return err
		}
	}
	st.ahead = 0
	// Some clients set the flag to mean something else, which older servers let them.
	kind := binlog.KindHeartbeat
	if st.req.Flags&HeartbeatV2 != 0 && (at.Offset > math.MaxUint32 || binlog.VersionAtLeast(st.format.ServerVersion, 8, 0, 28)) {
		kind = binlog.KindHeartbeatV2
	}
	st.scratch = st.format.AppendHeartbeat(st.scratch[:0], kind, st.ServerID, at)
	return st.send(st.scratch)
}

// idlePosition is where a reader at the end of the log takes itself to be. After
// a Rotate that is the next file, which an outage can keep from coming; a
// heartbeat with any other name would stop a replica.
func (st *stream) idlePosition() (binlog.Position, error) {
	next, err := st.reader.Announced()
	if next == "" || st.reader.Position() == st.began {
		return st.position(), err
	}
	return binlog.Position{File: next, Offset: binlog.FirstOffset}, nil
}

// reportSkipped moves the reader's position past skipped transactions.
func (st *stream) reportSkipped() error {
	if !st.skipped {
		return nil
	}
	st.skipped = false
	return st.sendHeartbeat(st.position())
}

// beforeSleep sends a heartbeat if one is due, and all that is buffered.
func (st *stream) beforeSleep(position func() (binlog.Position, error)) error {
	now := time.Now()
	// The timer is left running, since resetting it for each commit costs more
	// than the odd early wake-up.
	if st.timerFired {
		left := st.req.Heartbeat - now.Sub(st.lastSent)
		if left <= 0 && len(st.conn.Buffered()) == 0 && !st.skipped {
			at, err := position()
			if err == nil {
				err = st.sendHeartbeat(at)
			}
			if err != nil {
				return err
			}
		}
		if left <= 0 {
			left = max(st.req.Heartbeat, time.Millisecond)
		}
		st.timerFired = false
		st.idle.Reset(left)
	}
	return st.rest(now)
}

// rest sends what is owed to the reader, and gives the buffers back.
func (st *stream) rest(now time.Time) error {
	if err := st.reportSkipped(); err != nil {
		return err
	}
	if st.reader.Release(); st.rewriter != nil {
		st.rewriter.Rest()
	}
	if len(st.conn.Buffered()) > 0 {
		st.lastSent = now
	}
	return broken(st.conn.Flush())
}

func (st *stream) sleep(ctx context.Context, wake <-chan struct{}) {
	select {
	case <-wake:
	case <-ctx.Done():
	case <-st.idle.C:
		st.timerFired = true
	}
	st.sliceBegan = time.Now()
}
