package filter

import (
	"errors"

	"github.com/mysql-relay/relay/internal/binlog"
)

// Emit hands the planned output to send, event by event, and may be called
// once for each Plan. The GTID event will give length as the transaction's:
// that is the plan's Size, or the stored size if the caller pads it to that.
//
// Events are in the file's format, with the log_pos that they were stored with.
// They are valid during the call only. Unless the outcome is Kept, send may
// change them in place.
func (r *Rewriter) Emit(length int64, send func(binlog.Event) error) error {
	return r.EmitRuns(length, func(events []byte) error {
		for len(events) > 0 {
			size := binlog.Event(events).Size()
			if err := send(events[:size:size]); err != nil {
				return err
			}
			events = events[size:]
		}
		return nil
	})
}

// EmitRuns is Emit for a caller that takes several whole events at a time. Unless
// the outcome is Kept, no run spans the end of the opening events.
func (r *Rewriter) EmitRuns(length int64, send func(events []byte) error) error {
	if r.plan.Outcome == Kept && (r.windows == 1 || r.out.gone > 0 || r.payloadAt != 0) {
		return r.emitStored(send)
	}
	if len(r.gtid) == 0 || length == int64(r.plan.End-r.plan.Start) {
		r.scratch = append(r.scratch[:0], r.gtid...)
	} else {
		r.scratch = r.format.AppendGTIDWithLength(r.scratch[:0], r.gtid, length)
	}
	if r.scratch = append(r.scratch, r.begin...); len(r.scratch) > 0 {
		if err := send(r.scratch); err != nil {
			return err
		}
	}
	size := r.out.size()
	if r.out.send = send; r.out.gone > 0 {
		r.scanner.SeekTo(r.plan.Start)
		if err := r.run(send); err != nil {
			return r.explain(err)
		}
		if r.out.size() != size {
			return r.explain(errors.New("it changed between two readings"))
		}
	}
	return r.out.giveUp(size)
}

func (r *Rewriter) emitStored(send func(events []byte) error) error {
	for r.scanner.SeekTo(r.plan.Start); r.scanner.Offset() < r.plan.End; {
		events, err := r.scanner.Window()
		if left := int(r.plan.End - r.scanner.Offset()); err == nil && left <= len(events) {
			r.scanner.SeekTo(r.plan.End)
			return send(events[:left])
		}
		if events, err = r.scanner.Next(); err != nil {
			return r.explain(err)
		}
		if err := send(events); err != nil {
			return err
		}
	}
	return nil
}
