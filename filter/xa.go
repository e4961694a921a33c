package filter

import (
	"bytes"
	"errors"
	"iter"

	"github.com/mysql-relay/relay/internal/binlog"
)

// A two-phase XA transaction is logged as two. A replica fails to prepare one
// that has no changes, so an emptied first half goes as a plain empty
// transaction, and then so must the second, which names nothing but its XID.

// History yields the log before a position, newest part first. Each Segment is
// valid until the next.
type History func(before binlog.Position) iter.Seq2[Segment, error]

// Segment is a run of whole transactions in one file.
type Segment struct {
	File    string
	Format  *binlog.Format
	Scanner *binlog.Scanner
	// SameFilterFrom is the offset before which the reader may have been sent
	// transactions under another filter.
	SameFilterFrom binlog.Offset
}

// cutXID returns the XID of a statement that starts or ends an XA transaction,
// or else otherwise. The server spells an XID alike in all of them.
func cutXID(text []byte, otherwise string) string {
	if len(text) > 0 && text[0] == 'X' {
		for _, verb := range []string{"XA START ", "XA COMMIT ", "XA ROLLBACK "} {
			if xid, found := bytes.CutPrefix(text, []byte(verb)); found {
				return string(xid)
			}
		}
	}
	return otherwise
}

func (r *Rewriter) rememberXA() {
	switch {
	case r.prepares:
		r.prepared[r.xid] = r.plan.Outcome == Emptied
	case r.endsXA:
		delete(r.prepared, r.xid)
	}
}

// secondHalf reports whether to send an XA COMMIT or XA ROLLBACK.
func (r *Rewriter) secondHalf(text []byte) (keep bool, err error) {
	r.xid, r.endsXA = cutXID(text, ""), true
	if _, known := r.prepared[r.xid]; !known && r.xid != "" && r.History != nil && !r.passing() {
		err = r.findFirstHalf()
	}
	return !r.prepared[r.xid], err
}

// findFirstHalf filters old transactions again, until it knows the fate of r.xid.
func (r *Rewriter) findFirstHalf() error {
	newest := true
	for segment, err := range r.History(r.start()) {
		if err != nil {
			return err
		}
		prepared, unsure, err := r.replayXA(segment)
		if err != nil {
			return err
		}
		// Whatever is open at the end of the newest segment is open now, and
		// remembering it saves a search for each.
		for xid, emptied := range prepared {
			if _, known := r.prepared[xid]; !known && !unsure[xid] && (newest || xid == r.xid) {
				r.prepared[xid] = emptied
			}
		}
		if unsure[r.xid] {
			return passable("it ends an XA transaction that was prepared under other rules; pass it if XA RECOVER on the replica lists it")
		}
		if _, found := prepared[r.xid]; found {
			return nil
		}
		newest = false
	}
	return passable("it ends an XA transaction whose first half is no longer stored; pass it if XA RECOVER on the replica lists it")
}

// replayXA returns the XA transactions that are prepared at the end of a
// segment, and those of which it cannot be sure how they were sent.
func (r *Rewriter) replayXA(segment Segment) (prepared, unsure map[string]bool, err error) {
	past, scanner, unsure := r.filter.NewRewriter(), segment.Scanner, map[string]bool{}
	for scanner.Offset() < scanner.Limit() {
		start := scanner.Offset()
		last, err := scanner.SkipTransaction(segment.Format)
		if err == nil {
			err = r.tick()
		}
		if err != nil {
			return nil, nil, err
		}
		if !mayEndHalf(segment.Format, last) {
			continue
		}
		end := scanner.Offset()
		scanner.SeekTo(start)
		plan, err := past.Plan(segment.Format, segment.File, scanner)
		if _, stopped := errors.AsType[*StopError](err); err != nil && !stopped {
			return nil, nil, err
		}
		// Sending a commit in error fails loudly; dropping one would not.
		delete(unsure, past.xid)
		if err != nil || past.prepares && plan.Outcome == Emptied && start < segment.SameFilterFrom {
			unsure[past.xid] = true
		}
		scanner.SeekTo(end)
	}
	return past.prepared, unsure, nil
}

func mayEndHalf(format *binlog.Format, e binlog.Event) bool {
	if e.Kind() == binlog.KindQuery {
		q, _ := format.ParseQuery(e) // it was read before
		return cutXID(q.Text, "") != ""
	}
	return e.Kind() == binlog.KindXAPrepare || e.Kind() == binlog.KindPayload
}
