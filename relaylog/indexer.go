package relaylog

import (
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

// checkpointSpacing bounds what a seek scans, apart from one large transaction.
const checkpointSpacing = 1 << 20

// checkpoint sums up a file from its start to a point between transactions.
type checkpoint struct {
	offset    binlog.Offset
	lastEvent binlog.Offset // start of the event that ends at offset
	newest    uint32        // highest timestamp of a transaction's event
	anonymous bool          // some transaction had no GTID
	gtids     gtid.Set      // of this file only, which keeps it small
}

// nextDue spaces checkpoints further where their sets are large, so that they
// never take up much over half a percent of the file.
func (c checkpoint) nextDue() binlog.Offset {
	return c.offset + max(checkpointSpacing, binlog.Offset(c.gtids.Ranges())<<13)
}

func (c checkpoint) clone() checkpoint {
	c.gtids = c.gtids.Clone()
	return c
}

func (c checkpoint) equal(d checkpoint) bool {
	return c.offset == d.offset && c.lastEvent == d.lastEvent && c.newest == d.newest && c.anonymous == d.anonymous && c.gtids.Equal(d.gtids)
}

// indexer checks a file's events in order and derives its checkpoints. Ingest,
// recovery and verification all go through it, so they agree on what is valid.
type indexer struct {
	format      *binlog.Format
	tracker     binlog.Tracker
	offset      binlog.Offset // of the next event
	newest      uint32
	whole       checkpoint // at the last boundary
	checkpoints []checkpoint
	due         binlog.Offset // where the next checkpoint is wanted

	announced string        // by the last Rotate
	rotated   binlog.Offset // where that ends
}

// newIndexer starts at the last of the checkpoints, or at the start of the file.
func newIndexer(format *binlog.Format, checkpoints []checkpoint) *indexer {
	x := &indexer{format: format, checkpoints: slices.Clip(checkpoints), whole: checkpoint{offset: binlog.FirstOffset}}
	if n := len(checkpoints); n > 0 {
		x.whole = checkpoints[n-1].clone()
	}
	x.offset, x.newest, x.due = x.whole.offset, x.whole.newest, x.whole.nextDue()
	return x
}

// add takes the whole events at the start of b. After an error x.offset is the faulty event's.
func (x *indexer) add(b []byte) error {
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

func (x *indexer) step(e binlog.Event) error {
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
		x.whole.gtids.Add(id)
		x.whole.anonymous = x.whole.anonymous || id.IsZero() && !framing
		x.whole.offset, x.whole.lastEvent, x.whole.newest = end, x.offset, x.newest
		if end >= x.due {
			x.checkpoints, x.due = append(x.checkpoints, x.whole.clone()), x.whole.nextDue()
		}
	}
	x.offset = end
	return nil
}

// scan adds the file's events up to limit. After an error x.offset is the
// faulty event's. The progress function may stop it.
func (x *indexer) scan(scan *binlog.Scanner, progress func(binlog.Offset) error) error {
	defer scan.Release()
	for reported := x.offset; x.offset < scan.Limit(); {
		scan.SeekTo(x.offset)
		events, err := scan.Window()
		if err == nil && binlog.Event(events).Size() > len(events) {
			events, err = scan.Next()
		}
		if err == nil {
			err = x.add(events)
		}
		if err == nil && progress != nil && x.offset-reported >= checkpointSpacing {
			reported, err = x.offset, progress(x.offset)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// next returns the name of the next file, if the last event that was added gives it.
func (x *indexer) next() string {
	if x.rotated != x.offset {
		return ""
	}
	return x.announced
}

// all returns the checkpoints with one more at the last boundary.
func (x *indexer) all() []checkpoint { return withEnd(x.checkpoints, x.whole) }

func withEnd(checkpoints []checkpoint, end checkpoint) []checkpoint {
	if n := len(checkpoints); n > 0 && checkpoints[n-1].offset == end.offset {
		return checkpoints
	}
	return append(slices.Clip(checkpoints), end)
}

func errShort(synced binlog.Offset) error {
	return fmt.Errorf("whole transactions end here, but %d bytes were synced", synced)
}
