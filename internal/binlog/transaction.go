package binlog

import (
	"bytes"
	"fmt"
)

type phase uint8

const (
	between  phase = iota
	implicit       // opened without BEGIN: the next statement is all of it
	explicit       // after BEGIN or XA START
)

// Tracker finds where transactions end in a run of events. The zero value
// stands between two transactions.
type Tracker struct {
	phase   phase
	opening GTIDEvent
	seen    int64 // bytes of the current transaction
}

// Inside reports whether a transaction has begun and not ended.
func (t *Tracker) Inside() bool { return t.phase != between }

// Opening returns the GTID event of the transaction to which the last event
// belongs; it is zero if there was none.
func (t *Tracker) Opening() GTIDEvent { return t.opening }

// Step takes the next event and reports whether the log is whole after it:
// the event ends a transaction or stands outside any. Query and GTID events
// must be whole; of the others the header is enough.
func (t *Tracker) Step(f *Format, e Event) (whole bool, err error) {
	kind := e.Kind()
	if t.phase == between {
		t.opening, t.seen = GTIDEvent{}, 0
	} else if kind.IsGTID() || kind.FramesFile() {
		return false, fmt.Errorf("a %v event stands inside transaction %v, which never ended", kind, t.opening.ID)
	}
	t.seen += int64(e.Size())

	switch kind {
	case KindGTID, KindAnonymousGTID, KindTaggedGTID:
		t.phase = implicit
		err = f.readGTID(e, &t.opening)
	case KindQuery:
		err = t.stepQuery(f, e)
	case KindXid, KindXAPrepare:
		t.phase = between
	case KindPayload, KindExecuteLoadQuery, KindIncident:
		if t.phase == implicit {
			t.phase = between
		}
	case KindIntvar, KindRand, KindUserVar, KindBeginLoadQuery, KindRowsQuery, KindTableMap:
		// Without GTID events, these are the first sign of a transaction.
		t.phase = max(t.phase, implicit)
	default:
	}
	return t.phase == between, err
}

// SkipTransaction passes the transaction at which s stands, or an event outside
// any. It returns the last event, as Peek would, but a Query whole.
func (s *Scanner) SkipTransaction(f *Format) (last Event, err error) {
	var tracker Tracker
	for whole := false; !whole && err == nil; {
		switch last, err = s.Peek(); {
		case err != nil:
		case last.Kind() == KindQuery:
			last, err = s.Next()
		default:
			s.Skip(last)
		}
		if err == nil {
			whole, err = tracker.Step(f, last)
		}
	}
	return last, err
}

func (t *Tracker) stepQuery(f *Format, e Event) error {
	var q Query
	switch err := f.ReadQuery(e, &q); {
	case err != nil:
		return err
	case t.phase == explicit:
		if q.Ends() {
			t.phase = between
		}
	case q.Begins(), t.rowsFollow(q.Text):
		t.phase = explicit
	default:
		t.phase = between
	}
	return nil
}

// rowsFollow recognises the CREATE TABLE that opens an atomic CREATE ... SELECT.
// The text alone will not do: a comment or a routine's body can end alike.
func (t *Tracker) rowsFollow(text []byte) bool {
	return t.seen < t.opening.Length && bytes.HasSuffix(text, []byte(" START TRANSACTION"))
}
