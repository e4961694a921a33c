package dump

import (
	"context"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog"
)

// nextFile goes on in the next file, which may be another primary's.
func (st *stream) nextFile(ctx context.Context) error {
	r := st.reader
	last, end := r.File(), st.position()
	if err := r.NextFile(); err != nil {
		return err
	}
	// A position reader will come back with the name that it is given now.
	st.qualified = st.qualified || !st.req.ByGTID && st.req.Mirror == ""
	g := r.Generation()
	switch {
	case g.Number == last.Generation:
	case !g.Continues:
		return fatal("The log ends at %v: the relay was then started over on another log, which begins with %s. Rebuild the replica, or name that file if nothing is missing",
			end, r.File().QualifiedName())
	case st.req.ByGTID:
		st.held = st.held.Union(g.Inherited)
	case st.req.Mirror != "":
		// Another relay keeps generations apart as this one does.
		return fatal("The log ends at %v: the primary changed there, and the log goes on by GTID", end)
	default:
		return st.carry(ctx, end)
	}
	return st.openFile(false)
}

// carry takes a position reader from the end of one generation to the place in
// the next that follows the same transactions. The reader stays at the old end
// until that place is known, so that a cut at any time loses and repeats nothing.
func (st *stream) carry(ctx context.Context, end binlog.Position) error {
	r, g := st.reader, st.reader.Generation()
	st.skipped = false
	passed := r.Previous().Clone()
	for waited := false; ; {
		if err := r.SeekHeld(g.Inherited, &passed); err != nil {
			return err
		}
		if passed.Contains(g.Repeats) {
			return st.openFile(false)
		}
		state, changed := r.Refresh()
		var err error
		switch {
		case state == relaylog.More:
			err = st.passRotate(g, passed, end)
		case state == relaylog.FileEnded:
			if err = r.NextFile(); err == nil && r.Generation().Number != g.Number {
				err = fatal("The primary changed twice in quick succession after %v, and no position follows exactly: connect by GTID", end)
			}
		case !st.req.blocks():
			return errLogEnded
		default:
			if !waited { // the old file may have ended in a Rotate that leads nowhere
				waited, err = true, st.jumpTo(end)
			}
			if err == nil {
				err = st.beforeSleep(func() (binlog.Position, error) { return end, nil })
			}
			if err == nil {
				st.sleep(ctx, changed)
				err = context.Cause(ctx)
			}
		}
		if err != nil {
			return err
		}
	}
}

// passRotate passes a Rotate or Stop. It refuses the reader if a new transaction
// comes before some that it already has.
func (st *stream) passRotate(g relaylog.Generation, passed gtid.Set, end binlog.Position) error {
	r := st.reader
	e, err := r.Peek()
	if err != nil {
		return r.Fault(err)
	}
	if e.Kind().FramesFile() {
		r.Skip(e)
		return nil
	}
	if opening, err := r.Format().ParseGTID(e); err == nil && e.Kind().IsGTID() && g.Inherited.Has(opening.ID) {
		return nil // it has only just arrived
	}
	return fatal("The primary changed after %v, and the new one logged in another order, so no position follows exactly. Connect by GTID, or go on from %s:%d, after which %.*s come again",
		end, r.File().QualifiedName(), r.Offset(), setTextLimit, g.Repeats.Subtract(passed))
}
