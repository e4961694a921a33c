package relaylog

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

// Witness is what tells two transactions under one GTID apart.
type Witness struct {
	binlog.GTIDEvent
	Header binlog.Header
}

// WitnessOf reads the event that opens a transaction.
func WitnessOf(format *binlog.Format, e binlog.Event) (Witness, error) {
	opening, err := format.ParseGTID(e)
	return Witness{opening, e.Header()}, err
}

// Witnesses returns those of the stored transactions among ids. One in an archive
// that is away is left out like a purged one, since ingest must not wait for it.
func (l *Log) Witnesses(ctx context.Context, ids []gtid.GTID) (map[gtid.GTID]Witness, error) {
	found, away := map[gtid.GTID]Witness{}, false
	for _, id := range ids {
		var w Witness
		look := func() (err error) {
			w, err = l.witness(id)
			return err
		}
		var err error
		switch {
		case !l.needsArchive(id):
			err = look()
		case away:
			continue
		default:
			err = l.archive.await(ctx, look)
		}
		switch _, purged := errors.AsType[*PurgedError](err); {
		case err == nil:
			found[id] = w
		case errors.Is(err, ErrArchiveAway):
			l.logger.Warn("the new source is not compared with transactions that only the archive holds", zap.Error(err))
			away = true
		case !purged:
			return nil, err
		}
	}
	return found, nil
}

// needsArchive reports whether a transaction may come before the local files.
func (l *Log) needsArchive(id gtid.GTID) bool {
	if l.archive == nil {
		return false
	}
	v := l.view()
	before, err := v.before(local(v.lineage())[0])
	return err != nil || before.Has(id)
}

func (l *Log) witness(id gtid.GTID) (Witness, error) {
	r, err := l.openTransaction(id)
	if err != nil {
		return Witness{}, err
	}
	defer r.Close()
	e, err := r.Next()
	if err != nil {
		return Witness{}, r.Fault(err)
	}
	return WitnessOf(r.Format(), e)
}

// openTransaction returns a Reader at the GTID event of a stored transaction.
func (l *Log) openTransaction(id gtid.GTID) (*Reader, error) {
	_, executed := l.End()
	others := executed.Subtract(gtid.Of(id))
	r, err := l.OpenByGTID(others)
	if err != nil {
		return nil, err
	}
	if err = r.SeekHeld(others, nil); err == nil {
		if next, ok := r.peekGTID(); ok && next == id {
			return r, nil
		}
		err = &PurgedError{gtid.Of(id)}
	}
	r.Close()
	return nil, err
}
