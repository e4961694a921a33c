package dump

import (
	"cmp"
	"context"
	"errors"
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

	scratch []byte // for artificial events

	idling
	filtering
	parking
	pacing
}

func newStream(s *Sender, conn *wire.Conn, req Request, reader *relaylog.Reader) *stream {
	st := &stream{
		Sender: s, conn: conn, req: req, reader: reader, held: req.Have, began: reader.Position(),
		format:    req.declaredFormat(),
		qualified: req.Start.File == reader.File().QualifiedName(),
		idling:    idling{idle: time.NewTimer(req.Heartbeat)},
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

// sendMore sends the next part of the file, through the filter if there is
// one. The filter is looked up after the log was, so a transaction that is
// stored after a reload never goes out under the old rules.
func (st *stream) sendMore(ctx context.Context) error {
	if err := st.refreshFilter(ctx); err != nil {
		return err
	}
	switch sent, err := st.sendShared(); {
	case sent || err != nil:
		return err
	case st.rewriter == nil:
		return st.sendEvents()
	}
	return st.sendFiltered()
}

// report makes known how far the stream has come, and what its filter has done.
func (st *stream) report() {
	st.req.Progress.note(st.reader)
	if st.counters != nil {
		st.counters.add(st.tally)
		st.tally = Decisions{}
	}
}

func (st *stream) position() binlog.Position {
	return binlog.Position{File: st.name, Offset: st.reader.Offset()}
}

var eventPrefix = []byte{mysql.OK_HEADER}

func (st *stream) send(e binlog.Event) error { return broken(st.conn.WritePacket(eventPrefix, e)) }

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
