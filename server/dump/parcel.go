package dump

import (
	"bytes"
	"slices"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

const (
	// maxParcel is the most of the log that a courier takes to one reader in a round.
	maxParcel = 64 << 10
	// maxPacked bounds the packets that a courier keeps during a round.
	maxPacked = 1 << 20
)

// A parcel is some new transactions as they go on the wire. The first reader
// that needs them makes the packets, and those like it get a copy.
type parcel struct {
	gtids []gtid.GTID
	// slow is set if the transactions are for the readers' own goroutines.
	slow bool

	packets []byte // nil until a reader has had them all
	traces  traces
}

// traces are what making some packets leaves in a stream's filtering state.
type traces struct {
	ahead int64 // added to filtering.ahead
	tally Decisions
}

// pass takes the stream to its reader's limit, as if it had made the packets itself.
func (st *stream) pass(t traces) {
	st.reader.SeekTo(st.reader.Limit())
	st.ahead, st.tally = st.ahead+t.ahead, t.tally
}

// label holds all that some packets depend on, apart from their numbers.
type label struct {
	file            *binlog.Format // there is one for each stored file
	start, end      binlog.Offset
	filter          *filter.Filter
	name            string
	byGTID, mariaDB bool
}

// label describes what lies between the stream and its reader's limit, under filter f.
func (st *stream) label(f *filter.Filter) label {
	r := st.reader
	return label{r.Format(), r.Offset(), r.Limit(), f, st.name, st.req.ByGTID, st.req.MariaDB}
}

// satchel holds the parcels of one round.
type satchel struct {
	parcels map[label]*parcel
	packed  []byte // their packets
}

func (s *satchel) empty() {
	clear(s.parcels)
	s.packed = s.packed[:0]
}

// parcelFor returns what lies ahead of the stream, whose filter is f.
func (s *satchel) parcelFor(st *stream, f *filter.Filter) *parcel {
	l := st.label(f)
	p := s.parcels[l]
	if p == nil {
		p = &parcel{}
		p.slow = l.end-l.start > maxParcel || !p.inspect(st)
		s.parcels[l] = p
	}
	return p
}

// inspect notes the GTIDs, and reports whether the rest is sure to be quick.
func (p *parcel) inspect(st *stream) bool {
	r := st.reader
	defer r.SeekTo(r.Offset())
	for r.Offset() < r.Limit() {
		e, err := r.Next()
		if err != nil {
			return false
		}
		switch kind := e.Kind(); {
		case kind.IsGTID() && st.req.ByGTID:
			opening, err := st.format.ParseGTID(e)
			if err != nil || opening.ID.IsZero() {
				return false
			}
			p.gtids = append(p.gtids, opening.ID)
		case st.rewriter == nil:
		// A payload may unpack to any size. Each reader's filter must remember the
		// first half of an XA transaction, or else search the log for it.
		case kind == binlog.KindPayload, kind == binlog.KindQuery && bytes.Contains(e, []byte("XA ")):
			return false
		}
	}
	return true
}

// hand sends a parcel that is not slow.
func (s *satchel) hand(p *parcel, st *stream) error {
	switch {
	case slices.ContainsFunc(p.gtids, st.held.Has):
		return st.sendParcel()
	case p.packets == nil:
		return s.pack(p, st)
	}
	st.pass(p.traces)
	return broken(st.conn.WriteRenumbered(p.packets))
}

// pack sends a parcel the long way, and keeps what that put in the buffer.
func (s *satchel) pack(p *parcel, st *stream) error {
	sent, ahead, earlier := st.conn.Sent(), st.ahead, len(st.conn.Buffered())
	if err := st.sendParcel(); err != nil {
		return err
	}
	if st.conn.Sent() != sent {
		p.slow = true // a filter has made it larger than the buffer
	} else if packets := st.conn.Buffered()[earlier:]; len(s.packed)+len(packets) <= maxPacked {
		s.packed = append(s.packed, packets...)
		p.packets, p.traces = s.packed[len(s.packed)-len(packets):], traces{st.ahead - ahead, st.tally}
	}
	return nil
}

// sendParcel sends all that the reader can see.
func (st *stream) sendParcel() (err error) {
	r := st.reader
	if st.rewriter == nil {
		return st.sendStored(r.Limit())
	}
	tick := st.rewriter.Tick // a heartbeat is one reader's own
	st.rewriter.Tick = nil
	for r.Offset() < r.Limit() && err == nil {
		err = st.sendFiltered()
	}
	st.rewriter.Tick = tick
	return err
}
