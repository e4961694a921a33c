package dump

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/relaylog"
)

// stream is one running dump.
type stream struct {
	*Sender
	conn   *wire.Conn
	req    Request
	reader *relaylog.Reader

	// What the reader was last told: the file's name, and the format in which
	// it expects the next event.
	name   string
	format *binlog.Format
	began  binlog.Position // where the dump started

	held    gtid.Set // transactions to skip
	skipped bool     // the reader has not been told of the last ones skipped
	// resumed is set if a GTID reader had the start of its first file. It must
	// then keep its temporary tables, whatever a format description says.
	resumed bool
	// qualified is set if names that two generations share are sent with their
	// generation, so that the reader can come back with them.
	qualified bool

	idle       *time.Timer // for the next heartbeat
	timerFired bool
	lastSent   time.Time
	scratch    []byte

	filtering
	parking
	pacing
}

func newStream(s *Sender, conn *wire.Conn, req Request, reader *relaylog.Reader) *stream {
	st := &stream{
		Sender: s, conn: conn, req: req, reader: reader, held: req.Have, began: reader.Position(),
		format:    req.declaredFormat(),
		qualified: req.Start.File == reader.File().QualifiedName(),
		idle:      time.NewTimer(req.Heartbeat),
	}
	if req.IsMysqld && !req.ByGTID && req.Mirror == "" {
		reader.HideSharedRotates() // the artificial Rotate that follows gives the qualified name
	}
	st.recall = make(chan struct{}, 1)
	st.turn.Lock()
	if req.Heartbeat <= 0 {
		st.idle.Stop()
	}
	return st
}

// errLogEnded ends the dump of a reader that does not wait.
var errLogEnded = errors.New("end of the log")

func (st *stream) run(ctx context.Context) error {
	defer st.report()
	err := st.begin(ctx)
	if err == nil {
		// Now, or the first commit would wait while each reader's filter is recorded.
		err = st.refreshFilter(ctx)
	}
	for err == nil && ctx.Err() == nil {
		st.report()
		switch state, changed := st.reader.Refresh(); {
		case state == relaylog.More && st.reader.Evicted():
			err = st.reader.Fault(&relaylog.SourceError{Err: relaylog.ErrEvicted})
		case state == relaylog.More:
			st.giveWay()
			err = st.sendMore(ctx)
		case state == relaylog.FileEnded:
			err = st.nextFile(ctx)
		case st.req.blocks():
			err = st.wait(ctx, changed)
		default:
			err = errLogEnded
		}
	}
	if errors.Is(err, errLogEnded) {
		return st.finish()
	}
	return cmp.Or(err, context.Cause(ctx))
}

// report makes known how far the stream has come, and what its filter has done.
func (st *stream) report() {
	st.req.Progress.note(st.reader)
	if st.counters != nil {
		st.counters.add(st.tally)
		st.tally = Decisions{}
	}
}

// openFile tells the reader where the stream stands, and in what format.
func (st *stream) openFile(first bool) error {
	if st.nameFile(); st.reader.Offset() > binlog.FirstOffset {
		return st.jumpTo(st.position())
	}
	if err := st.sendRotate(st.position()); err != nil {
		return err
	}
	if st.req.ByGTID {
		return st.openByGTID(first)
	}
	return nil // the stored format description is the next event
}

func (st *stream) nameFile() {
	file := st.reader.File()
	if st.name = file.Name; st.qualified {
		st.name = st.Log.UniqueName(file)
	}
}

func (st *stream) openByGTID(first bool) error {
	r := st.reader
	if missing := st.Log.Unlogged().Subtract(st.held); !missing.IsEmpty() && st.req.Start.File == "" {
		// It may have gained them since it asked. A closed connection has it ask again.
		return errors.New("the source has added to its gtid_purged, so the reader must state its GTIDs anew")
	}
	if g := r.Generation(); g.Continues && st.req.Start.File == "" {
		st.held = st.held.Union(g.Inherited)
	}
	if err := r.SeekHeld(st.held, nil); err != nil {
		return err
	}
	start := r.Offset()
	st.skipped = start > r.HeadEnd()
	st.resumed = st.resumed || first && st.skipped && st.req.Start.File == "" // as in mysqld

	description := st.format.Description()
	end := binlog.FirstOffset + binlog.Offset(len(description))
	if st.resumed {
		description = st.format.Restated(end)
	}
	if err := st.send(description); err != nil {
		return err
	}
	if r.SeekTo(end); end < r.HeadEnd() {
		previous, err := r.Next()
		if err != nil {
			return r.Fault(err)
		}
		if err := st.send(previous); err != nil {
			return err
		}
	}
	r.SeekTo(start)
	return nil
}

// sendRotate sends the artificial Rotate, after which the file's own format holds.
func (st *stream) sendRotate(to binlog.Position) error {
	st.ahead = 0
	st.scratch = st.format.AppendArtificialRotate(st.scratch[:0], st.ServerID, to)
	if err := st.send(st.scratch); err != nil {
		return err
	}
	if st.format, st.skipped = st.reader.Format(), false; st.format.Checksum && st.req.Checksum == "" {
		return fatal("Replica can not handle replication events with the checksum that source is configured to log: SET @source_binlog_checksum = @@global.binlog_checksum before the dump")
	}
	return nil
}

// jumpTo puts the reader at a place inside a file.
func (st *stream) jumpTo(to binlog.Position) error {
	if err := st.sendRotate(to); err != nil {
		return err
	}
	return st.send(st.format.Restated(0))
}

func (st *stream) position() binlog.Position {
	return binlog.Position{File: st.name, Offset: st.reader.Offset()}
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

var eventPrefix = []byte{mysql.OK_HEADER}

func (st *stream) send(e binlog.Event) error { return broken(st.conn.WritePacket(eventPrefix, e)) }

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

// finish ends a dump that does not wait.
func (st *stream) finish() error {
	if err := st.reportSkipped(); err != nil {
		return err
	}
	if err := st.conn.WritePacket([]byte{mysql.EOF_HEADER, 0, 0, byte(mysql.SERVER_STATUS_AUTOCOMMIT), 0}); err != nil {
		return broken(err)
	}
	return broken(st.conn.Flush())
}
