package filter

import (
	"errors"
	"io"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/rows"
)

// pass is the state of one reading of a transaction, and its buffers.
type pass struct {
	format *binlog.Format // of the file, and of the output
	// The output is these three, in this order.
	gtid, begin binlog.Event
	out         spool

	// waiting holds the events whose fate is that of a statement still to come.
	waiting   []byte
	rowsQuery binlog.Event
	mapped    []*mappedTable // of the current statement
	// keptLoads tells a second reading the fate of each LOAD DATA statement,
	// whose file comes before it and is too large to wait.
	keptLoads []bool
	xidEvent  binlog.Event

	payload   binlog.PayloadReader
	walker    rows.Walker
	rowsEvent rows.Event
	completed rows.Image // an after image, with what it leaves out
	outline   outline
	scratch   []byte

	progress
}

// progress is the part of a pass that starts anew with each reading.
type progress struct {
	tracker binlog.Tracker
	// source is the format of the event in hand, which inside a compressed
	// transaction has no checksum. Such an event is said to end at payloadAt.
	source    *binlog.Format
	payloadAt binlog.Offset

	changed, keptAny bool
	hasStatement     bool
	skipping         bool // the operator wants the transaction emptied
	lastHeader       binlog.Header
	lastSize         int64
	windows          int // how many of the scanner's it has taken

	// lastRows is the offset in out of the statement's last kept rows event,
	// which may yet have to become its last, if hasRows.
	lastRows int64
	hasRows  bool
	moved    bool // that event's rows enter or leave the kept set

	loads     int   // LOAD DATA statements so far
	loadStart int64 // offset in out of the current one, if loading
	loading   bool

	// xid names the XA transaction that this one starts or ends.
	xid              string
	prepares, endsXA bool
}

var plainFormat binlog.Format

// run reads one transaction into the spool. With send nil it only measures
// what the spool cannot hold.
func (r *Rewriter) run(send func(events []byte) error) error {
	r.progress = progress{}
	r.source, r.skipping = r.format, r.filter.skip.used && r.filter.skip.has(gtid.GTID{}, r.start())
	r.statement++
	r.gtid, r.begin, r.xidEvent = r.gtid[:0], r.begin[:0], r.xidEvent[:0]
	r.waiting, r.rowsQuery, r.mapped = r.waiting[:0], r.rowsQuery[:0], r.mapped[:0]
	r.out.reset(send)
	for {
		window, err := r.scanner.Window()
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return err
		}
		switch first := binlog.Event(window); {
		case first.Kind() == binlog.KindPayload:
			return r.compressed(first[:min(len(first), first.Size())])
		case first.Size() > len(window):
			if window, err = r.scanner.Next(); err != nil {
				return err
			}
			r.scanner.SeekTo(r.scanner.Offset() - binlog.Offset(len(window)))
		}
		used, whole, err := r.steps(window)
		r.windows++
		if r.scanner.SeekTo(r.scanner.Offset() + binlog.Offset(used)); whole || err != nil {
			return err
		}
	}
}

// steps takes the events in a window, up to the first that needs a closer look.
func (r *Rewriter) steps(window []byte) (used int, whole bool, err error) {
	for !whole && err == nil && len(window)-used >= binlog.HeaderSize {
		e := binlog.Event(window[used:])
		size := e.Size()
		if size < binlog.HeaderSize || size > len(e) || e.Kind() == binlog.KindPayload {
			break
		}
		whole, err = r.step(e[:size])
		used += size
	}
	return used, whole, err
}

// compressed reads the rest of a transaction from inside its payload event.
// If any of it changes, all of it is sent plain.
func (r *Rewriter) compressed(e binlog.Event) error {
	head, err := binlog.ParsePayload(e)
	if err != nil {
		return err
	}
	r.source, r.payloadAt = &plainFormat, r.scanner.Offset()
	stored := r.scanner.Stream(e)
	if err := r.format.VerifyStream(stored); err != nil {
		return err
	}
	if err := r.payload.Reset(head, stored); err != nil {
		return err
	}
	for {
		e, err := r.payload.Next()
		if errors.Is(err, io.EOF) {
			return errors.New("the compressed transaction has no end")
		}
		if err != nil {
			return err
		}
		if whole, err := r.step(e); whole || err != nil {
			return err
		}
	}
}

func (r *Rewriter) step(e binlog.Event) (whole bool, err error) {
	// Nearly all events are of these two kinds, which end no transaction.
	switch kind := e.Kind(); {
	case kind == binlog.KindTableMap && len(r.begin) > 0:
		err = r.tableMap(e)
	case kind.IsRows() && len(r.begin) > 0:
		err = r.rows(e)
	default:
		whole, err = r.trackedStep(e)
	}
	if err == nil {
		err = r.tick()
	}
	switch {
	case err != nil || !r.out.full():
		return whole, err
	case r.hasRows:
		return whole, r.out.giveUp(r.lastRows)
	}
	return whole, r.out.giveUp(r.out.size())
}

func (r *Rewriter) trackedStep(e binlog.Event) (whole bool, err error) {
	if whole, err = r.tracker.Step(r.source, e); err != nil {
		return false, err
	}
	if whole {
		if r.payloadAt != 0 {
			r.payloadAt = r.scanner.Offset()
		}
		r.lastHeader = r.header(e)
	}
	switch kind := e.Kind(); {
	case kind.IsGTID():
		r.gtid, r.plan.GTID = append(r.gtid, e...), r.tracker.Opening().ID
		r.skipping = r.filter.skip.used && r.filter.skip.has(r.plan.GTID, r.start())
	case kind == binlog.KindQuery, kind == binlog.KindExecuteLoadQuery:
		err = r.query(e, whole)
	case kind == binlog.KindXid:
		r.xidEvent = r.appendCopy(r.xidEvent, e)
		r.keep(e)
	case kind == binlog.KindTableMap:
		err = r.tableMap(e)
	case kind.IsRows():
		err = r.rows(e)
	default:
		err = r.rareEvent(e, whole)
	}
	if whole && len(r.waiting)+len(r.rowsQuery) > 0 {
		r.changed = true // their statement never came
	}
	return whole, err
}

func (r *Rewriter) rareEvent(e binlog.Event, whole bool) error {
	if whole && e.Kind().FramesFile() {
		r.keep(e)
		return nil
	}
	// It may be dropped, and damage may have made it of a rows event.
	if err := r.source.Verify(e); err != nil {
		return err
	}
	switch e.Kind() {
	case binlog.KindRowsQuery:
		r.changed = r.changed || len(r.rowsQuery) > 0
		r.rowsQuery = r.appendCopy(r.rowsQuery[:0], e)
	case binlog.KindIntvar, binlog.KindRand, binlog.KindUserVar:
		r.waiting = r.appendCopy(r.waiting, e)
	case binlog.KindBeginLoadQuery, binlog.KindAppendBlock:
		r.loadBlock(e)
	case binlog.KindDeleteFile: // the LOAD DATA failed, and names no table
		r.settle(false)
	case binlog.KindXAPrepare:
		body := r.source.Body(e)
		r.prepares = len(body) > 0 && body[0] == 0 // and not in one phase
		r.keep(e)
	case binlog.KindIncident, binlog.KindContext, binlog.KindViewChange, binlog.KindIgnorable:
		r.keptAny, r.changed = r.keptAny || !r.skipping, r.changed || r.skipping
		r.keep(e)
	default:
		return r.unknownEvent(e)
	}
	return nil
}

func (r *Rewriter) unknownEvent(e binlog.Event) error {
	switch {
	case r.skipping:
		r.changed = true
	case r.passing():
		r.keptAny = true
		r.keep(e)
	default:
		return passable("it holds an event of kind %v, which the relay cannot judge", e.Kind())
	}
	return nil
}

// passing reports whether the operator lets this transaction's obstacles through.
func (r *Rewriter) passing() bool { return r.filter.pass.has(r.plan.GTID, r.start()) }

func (r *Rewriter) loadBlock(e binlog.Event) {
	if !r.loading {
		r.loading, r.loadStart = true, r.out.size()
	}
	if r.out.send == nil || r.loads < len(r.keptLoads) && r.keptLoads[r.loads] {
		r.releaseWaiting()
		r.keep(e)
	}
}

// settle gives what came ahead of a statement the same fate as the statement.
func (r *Rewriter) settle(keep bool) {
	if r.loading {
		if r.loads++; r.out.send == nil {
			r.keptLoads = append(r.keptLoads, keep)
		}
		if r.loading = false; !keep {
			r.out.truncate(r.loadStart)
		}
	}
	if keep {
		r.releaseWaiting()
	}
	r.waiting, r.changed, r.keptAny = r.waiting[:0], r.changed || !keep, r.keptAny || keep
}

func (r *Rewriter) releaseWaiting() {
	r.out.append(r.waiting)
	r.waiting = r.waiting[:0]
}

// header returns the header for an output event that stands for e.
func (r *Rewriter) header(e binlog.Event) binlog.Header {
	h := e.Header()
	if r.payloadAt != 0 {
		h.End = r.payloadAt
	}
	return h
}

// appendCopy appends e as the output has it.
func (r *Rewriter) appendCopy(b []byte, e binlog.Event) []byte {
	if r.payloadAt == 0 {
		return append(b, e...)
	}
	return r.format.AppendEvent(b, r.header(e), r.source.Body(e))
}

// keep adds e to the output.
func (r *Rewriter) keep(e binlog.Event) {
	before := r.out.size()
	if r.payloadAt == 0 {
		r.out.append(e)
	} else {
		r.out.held = r.appendCopy(r.out.held, e)
	}
	r.lastSize = r.out.size() - before
}
