package relaylog

import (
	"errors"
	"io"
	"sort"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

// OpenOldest returns a Reader at the start of the oldest file from which the
// log runs unbroken to its end.
func (l *Log) OpenOldest() (*Reader, error) {
	return l.openChosen(func(v *view) (*segment, error) {
		first := v.lineage()[0]
		if first == v.segments[0] {
			return first, l.unlessUnlisted(nil)
		}
		return first, nil
	})
}

// OpenByGTID returns a Reader at the start of the newest file before which
// there is nothing that have lacks.
func (l *Log) OpenByGTID(have gtid.Set) (*Reader, error) {
	return l.openChosen(func(v *view) (*segment, error) {
		if missing := v.manifest.Unlogged.Subtract(have); !missing.IsEmpty() {
			return nil, &PurgedError{l.Purged().Subtract(have)}
		}
		// The local files first, so that an archive which is away holds up
		// only the readers that need it.
		all := v.lineage()
		onDisk := local(all)
		s, err := v.lastCovered(onDisk, have)
		if s == nil && err == nil {
			s, err = v.lastCovered(all[:len(all)-len(onDisk)], have)
		}
		if s == nil && err == nil {
			err = l.unlessUnlisted(&PurgedError{l.Purged().Subtract(have)})
		}
		return s, err
	})
}

// lastCovered returns the last of files before which have lacks nothing, or nil.
func (v *view) lastCovered(files []*segment, have gtid.Set) (found *segment, fault error) {
	n := sort.Search(len(files), func(i int) bool {
		if fault != nil {
			return true
		}
		// A damaged file is judged by the next sound one, so that it stops
		// only the readers that need it.
		for _, s := range files[i:] {
			before, err := v.before(s)
			if !isDamage(err) {
				fault = err
				return !have.Contains(before)
			}
		}
		return true
	})
	if n > 0 && fault == nil {
		found = files[n-1]
	}
	return found, fault
}

// OpenByTime returns a Reader at a boundary before the first transaction with
// an event at or after t, or at the end if there is none.
func (l *Log) OpenByTime(t time.Time) (*Reader, error) {
	offset := binlog.FirstOffset
	r, err := l.openChosen(func(v *view) (*segment, error) {
		for _, s := range v.lineage() {
			if newest := s.newestEvent.Load(); newest != 0 && int64(newest) < t.Unix() {
				continue
			}
			checkpoints, err := s.checkpoints()
			if err != nil {
				return nil, err
			}
			earlier := seekindex.LastWhere(checkpoints, func(c seekindex.Checkpoint) bool { return int64(c.Newest) < t.Unix() })
			if offset = earlier.Offset; offset < checkpoints[len(checkpoints)-1].Offset {
				return s, nil
			}
		}
		return v.newest(), nil
	})
	if err == nil {
		r.SeekTo(offset)
	}
	return r, err
}

// openChosen chooses again if a purge takes the file in between.
func (l *Log) openChosen(choose func(*view) (*segment, error)) (*Reader, error) {
	for {
		v := l.view()
		if v.newest() == nil {
			return nil, ErrNotYet
		}
		s, err := choose(v)
		var r *Reader
		if err == nil {
			r, err = openReader(s)
		}
		if !errors.Is(err, ErrUnknownFile) {
			return r, err
		}
		select {
		case <-v.outdated:
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// SeekHeld is SkipHeld for a long way: it first jumps as far as the index allows.
func (r *Reader) SeekHeld(have gtid.Set, passed *gtid.Set) error {
	r.SeekTo(max(r.Offset(), r.head.end))
	if first, ok := r.peekGTID(); ok && !have.Has(first) {
		return nil // as in most files of a reader that is catching up
	}
	checkpoints, err := r.segment.checkpoints()
	if err != nil {
		return err
	}
	if r.segment.closed() {
		checkpoints = checkpoints[:len(checkpoints)-1] // that one would pass the Rotate
	}
	c := seekindex.LastWhere(checkpoints, func(c seekindex.Checkpoint) bool { return !c.Anonymous && have.Contains(c.GTIDs) })
	if c.Offset > r.Offset() && c.Offset <= r.Limit() {
		r.SeekTo(c.Offset)
		if passed != nil {
			*passed = passed.Union(c.GTIDs)
		}
	}
	return r.SkipHeld(have, passed)
}

// SeekBoundary moves to a transaction boundary at or not far before offset.
func (r *Reader) SeekBoundary(offset binlog.Offset) error {
	if offset <= r.head.end {
		r.SeekTo(binlog.FirstOffset)
		return nil
	}
	checkpoints, err := r.segment.checkpoints()
	if err == nil {
		r.SeekTo(seekindex.LastWhere(checkpoints, func(c seekindex.Checkpoint) bool { return c.Offset <= offset }).Offset)
	}
	return err
}

// TransactionAround returns the bounds of the transaction that holds offset; at
// a boundary both are offset. The Reader stays where it is.
func (r *Reader) TransactionAround(offset binlog.Offset) (start, end binlog.Offset, err error) {
	if offset == r.Limit() {
		return offset, offset, nil
	}
	defer r.SeekTo(r.Offset())
	if err := r.SeekBoundary(offset); err != nil {
		return 0, 0, err
	}
	for start = r.Offset(); start < offset; start = r.Offset() {
		if _, err := r.SkipTransaction(r.Format()); err != nil {
			return 0, 0, r.Fault(err)
		}
		if r.Offset() > offset {
			return start, r.Offset(), nil
		}
	}
	return offset, offset, nil
}

// seekEvent moves to offset if an event starts there or the file ends there.
func (r *Reader) seekEvent(offset binlog.Offset) error {
	if state, _ := r.Refresh(); offset > r.Limit() {
		if state == FileEnded || r.segment.closed() && offset > r.segment.end() {
			return ErrPastEnd
		}
		return ErrNotYet
	}
	if err := r.SeekBoundary(offset); err != nil {
		return err
	}
	for r.Offset() < offset {
		e, err := r.Peek()
		if errors.Is(err, io.EOF) {
			return ErrNotYet
		}
		if err != nil {
			return r.Fault(err)
		}
		r.Skip(e)
	}
	if r.Offset() != offset {
		return ErrInsideEvent
	}
	return nil
}

// peekGTID returns the GTID of the next event, if that is a readable GTID event.
func (r *Reader) peekGTID() (gtid.GTID, bool) {
	e, err := r.Peek()
	if err != nil || !e.Kind().IsGTID() {
		return gtid.GTID{}, false
	}
	opening, err := r.Format().ParseGTID(e)
	return opening.ID, err == nil
}
