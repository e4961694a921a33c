package dump

import (
	"context"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/binlog"
)

func fingerprint(f *filter.Filter) string {
	if f == nil {
		return ""
	}
	return f.Fingerprint()
}

// userFilter returns the filter that the configuration gives the reader now.
func (s *Sender) userFilter(req *Request) (*filter.Filter, error) {
	if s.Filters == nil {
		return nil, nil
	}
	f, err := s.Filters.Of(req.User)
	if f != nil && req.Mirror != "" {
		return nil, fatal("A relay mirrors its source byte for byte, and user %q has a filter; give that relay a user without one, and set the filter there", req.User)
	}
	return f, err
}

// hasAdopted reports whether the stream already runs under f.
func (st *stream) hasAdopted(f *filter.Filter) bool {
	var own *filter.Filter
	if st.rewriter != nil {
		own = st.rewriter.Filter()
	}
	return st.Filters == nil || st.started && (f == own || fingerprint(f) == fingerprint(own))
}

// refreshFilter makes the user's filter the stream's, from the next transaction on.
func (st *stream) refreshFilter(ctx context.Context) error {
	f, err := st.userFilter(&st.req)
	if err != nil || st.hasAdopted(f) {
		return err
	}
	if f != nil && st.rewriter == nil { // only a plain stream stands inside transactions
		start, end, err := st.transactionAround()
		switch {
		case err != nil || start == st.reader.Offset():
		case st.started:
			err = st.sendStored(end)
		default:
			err = fatal("%v is inside a transaction, and a filter can judge only whole ones; start at %d", st.position(), start)
		}
		if err != nil {
			return err
		}
	}
	st.mark = st.Filters.ledger.note(st.req.ServerID, fingerprint(f), placeIn(st.reader.File(), st.reader.Offset()), st.started)
	st.use(ctx, f)
	return nil
}

func (st *stream) use(ctx context.Context, f *filter.Filter) {
	st.started = true
	switch {
	case f == nil:
		st.rewriter = nil
		return
	case st.rewriter == nil:
		st.rewriter = f.NewRewriter()
		st.rewriter.History, st.rewriter.Tick = st.history, func() error { return st.keepAlive(ctx) }
	default:
		st.rewriter.SetFilter(f)
	}
	st.counters = st.Filters.countersOf(f.Name())
}

// transactionAround returns the bounds of the transaction in which the reader
// stands; at a boundary both are its offset.
func (st *stream) transactionAround() (start, end binlog.Offset, err error) {
	st.reader.Refresh()
	return st.reader.TransactionAround(st.reader.Offset())
}
