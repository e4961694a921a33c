package seekindex

import (
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/internal/binlog"
)

// Builder checks a file's events in order and derives its checkpoints. Ingest,
// recovery and verification all go through it, so they agree on what is valid.
type Builder struct {
	format      *binlog.Format
	tracker     binlog.Tracker
	offset      binlog.Offset // of the next event
	newest      uint32
	whole       Checkpoint // at the last boundary
	checkpoints []Checkpoint
	due         binlog.Offset // where the next checkpoint is wanted

	announced string        // by the last Rotate
	rotated   binlog.Offset // where that ends
}

// NewBuilder starts at the last of the checkpoints, or at the start of the file.
func NewBuilder(format *binlog.Format, checkpoints []Checkpoint) *Builder {
	x := &Builder{format: format, checkpoints: slices.Clip(checkpoints), whole: Checkpoint{Offset: binlog.FirstOffset}}
	if n := len(checkpoints); n > 0 {
		x.whole = checkpoints[n-1].Clone()
	}
	x.offset, x.newest, x.due = x.whole.Offset, x.whole.Newest, x.whole.nextDue()
	return x
}

// Add takes the whole events at the start of b. After an error Offset is the faulty event's.
func (x *Builder) Add(b []byte) error {
	n, corrupt := x.format.VerifyRun(b)
	for rest := binlog.Event(b[:n]); len(rest) > 0; {
		size := rest.Size()
		if err := x.step(rest[:size]); err != nil {
			return err
		}
		rest = rest[size:]
	}
	return corrupt
}

func (x *Builder) step(e binlog.Event) error {
	end := x.offset + binlog.Offset(len(e))
	if e.LogPos() != uint32(end) {
		return fmt.Errorf("it ends at offset %d but its header says %d", end, e.LogPos())
	}
	whole, err := x.tracker.Step(x.format, e)
	if err != nil {
		return err
	}
	framing := e.Kind().FramesFile()
	if !framing {
		x.newest = max(x.newest, e.Timestamp())
	} else if e.Kind() == binlog.KindRotate {
		next, err := x.format.ParseRotate(e)
		if err != nil {
			return err
		}
		x.announced, x.rotated = next.File, end
	}
	if whole {
		id := x.tracker.Opening().ID
		x.whole.GTIDs.Add(id)
		x.whole.Anonymous = x.whole.Anonymous || id.IsZero() && !framing
		x.whole.Offset, x.whole.LastEvent, x.whole.Newest = end, x.offset, x.newest
		if end >= x.due {
			x.checkpoints, x.due = append(x.checkpoints, x.whole.Clone()), x.whole.nextDue()
		}
	}
	x.offset = end
	return nil
}

// Scan adds the file's events up to limit. After an error Offset is the
// faulty event's. The progress function may stop it.
func (x *Builder) Scan(scan *binlog.Scanner, progress func(binlog.Offset) error) error {
	defer scan.Release()
	for reported := x.offset; x.offset < scan.Limit(); {
		scan.SeekTo(x.offset)
		events, err := scan.Window()
		if err == nil && binlog.Event(events).Size() > len(events) {
			events, err = scan.Next()
		}
		if err == nil {
			err = x.Add(events)
		}
		if err == nil && progress != nil && x.offset-reported >= Spacing {
			reported, err = x.offset, progress(x.offset)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Announced returns the name of the next file, if the last event that was added gives it.
func (x *Builder) Announced() string {
	if x.rotated != x.offset {
		return ""
	}
	return x.announced
}

// All returns the checkpoints with one more at the last boundary.
func (x *Builder) All() []Checkpoint { return WithEnd(x.checkpoints, x.whole) }

// Offset is where the next event starts.
func (x *Builder) Offset() binlog.Offset { return x.offset }

// Whole describes the last boundary between transactions. Clone it to keep it past the next Add.
func (x *Builder) Whole() Checkpoint { return x.whole }

// Inside reports whether a transaction has begun and not ended.
func (x *Builder) Inside() bool { return x.tracker.Inside() }

// Checkpoints returns those that have come due. They never change.
func (x *Builder) Checkpoints() []Checkpoint { return x.checkpoints }

// DropUnfinished goes back to the last boundary.
func (x *Builder) DropUnfinished() {
	x.offset, x.newest, x.tracker = x.whole.Offset, x.whole.Newest, binlog.Tracker{}
}

// Index returns the index of a file that is closed where x stands.
func (x *Builder) Index(fingerprint Fingerprint) Index {
	return Index{fingerprint, x.whole.Offset, x.All()}
}
