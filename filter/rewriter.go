package filter

import (
	"errors"
	"fmt"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

// Outcome is what became of a transaction.
type Outcome uint8

// The outcomes.
const (
	Kept    Outcome = iota // the output is the stored bytes
	Changed                // some of it was dropped, masked or renamed
	Emptied                // only its GTID, BEGIN and COMMIT are left
)

func (o Outcome) String() string { return [...]string{"kept", "changed", "emptied"}[o] }

// Plan describes the output for one transaction, or for one event outside any.
type Plan struct {
	Outcome    Outcome
	GTID       gtid.GTID
	Start, End binlog.Offset // in the stored file
	// Size is that of the whole output. OpeningSize covers its GTID event and
	// BEGIN, and LastSize its last event.
	Size, OpeningSize, LastSize int64
	// HasBegin is false for a statement that is a transaction by itself.
	HasBegin bool
	// Atomic is set if a replica can roll back any part of the transaction:
	// it is one statement, or rows that a storage engine commits together.
	Atomic bool
	// Difference says where mode "mysql" decided otherwise than "safe" would.
	Difference string
}

// Rewriter filters the transactions of one stream, in order.
type Rewriter struct {
	// History, if set, finds the first halves of XA transactions that began
	// before the stream did. Without it their second halves are sent.
	History History
	// Tick, if set, is called now and then during a long Plan. An error ends it.
	Tick func() error

	filter *Filter
	tables tableCache
	// prepared tells, for each XA transaction between its halves, whether the
	// first was emptied.
	prepared map[string]bool

	plan    Plan
	file    string
	scanner *binlog.Scanner
	ticks   uint
	// statement counts those of rows, so that a mappedTable can say which one uses it.
	statement uint64
	session   session
	// What slimBegin last did, and the BEGIN and COMMIT that empty last made.
	slimming                binlog.Precedent
	blankBegin, blankCommit binlog.Event
	pass
}

// NewRewriter returns a Rewriter for a new stream.
func (f *Filter) NewRewriter() *Rewriter {
	return &Rewriter{filter: f, prepared: map[string]bool{}}
}

// Filter returns the filter in force.
func (r *Rewriter) Filter() *Filter { return r.filter }

// SetFilter changes the rules from the next Plan on.
func (r *Rewriter) SetFilter(f *Filter) { r.filter, r.tables, r.session = f, tableCache{}, session{} }

// Rest frees the buffers if they have grown. The last Plan can no longer be emitted.
func (r *Rewriter) Rest() {
	const idleLimit = 32 << 10
	if cap(r.out.held)+cap(r.scratch)+cap(r.rowsQuery)+cap(r.waiting) > idleLimit {
		r.pass = pass{}
	}
}

// Plan reads the whole transaction at which scanner stands, and leaves scanner
// after it. The plan is valid until the next call. If the transaction must not
// be sent, the error is a [*StopError]; at the scanner's limit it is io.EOF.
func (r *Rewriter) Plan(format *binlog.Format, file string, scanner *binlog.Scanner) (*Plan, error) {
	if _, err := scanner.Peek(); err != nil {
		return nil, err
	}
	r.format, r.file, r.scanner = format, file, scanner
	r.plan = Plan{}
	r.plan.Start = scanner.Offset()
	r.keptLoads = r.keptLoads[:0]
	if err := r.run(nil); err != nil {
		return nil, r.explain(err)
	}
	r.plan.End = scanner.Offset()
	if err := r.conclude(); err != nil {
		return nil, r.explain(err)
	}
	return &r.plan, nil
}

// tick comes once for each event that a Plan reads.
func (r *Rewriter) tick() error {
	if r.ticks++; r.ticks%tickInterval != 0 {
		return nil
	}
	return r.callTick()
}

const tickInterval = 1024

func (r *Rewriter) callTick() error {
	if r.Tick == nil || r.out.send != nil {
		return nil
	}
	return r.Tick()
}

func (r *Rewriter) start() binlog.Position {
	return binlog.Position{File: r.file, Offset: r.plan.Start}
}

func (r *Rewriter) explain(err error) error {
	if o, ok := errors.AsType[*obstacle](err); ok {
		return &StopError{r.filter.name, r.plan.GTID, r.start(), o.passable, o.Error(), o.discreet(r.filter)}
	}
	return fmt.Errorf("in the transaction at %v: %w", r.start(), err)
}

// conclude settles the outcome and the sizes, and leaves the output's parts in
// r.gtid, r.begin and r.out.
func (r *Rewriter) conclude() error {
	p := &r.plan
	p.Atomic = len(r.xidEvent) > 0 && !r.hasStatement || len(r.xidEvent)+len(r.begin) == 0
	switch {
	case !r.changed:
		p.Outcome = Kept
	case r.keptAny:
		p.Outcome = Changed
	default:
		p.Outcome = Emptied
		r.empty()
	}
	r.rememberXA()
	if p.HasBegin = len(r.begin) > 0; p.Outcome == Kept {
		p.Size = int64(p.End - p.Start)
		return nil
	}
	if growth := int64(len(r.gtid)+len(r.begin)) + r.out.size() - int64(p.End-p.Start); growth > 0 && p.HasBegin {
		if err := r.slimBegin(growth); err != nil {
			return err
		}
	}
	r.measure()
	return nil
}

// measure finds the size of the output. The GTID event states that size, and
// may have to grow to do so.
func (r *Rewriter) measure() {
	p, rest := &r.plan, int64(len(r.begin))+r.out.size()
	p.Size, p.LastSize = int64(len(r.gtid))+rest, r.lastSize
	for stated := int64(p.End - p.Start); p.Size > stated && len(r.gtid) > 0; {
		stated = p.Size
		r.scratch = r.format.AppendGTIDWithLength(r.scratch[:0], r.gtid, stated)
		p.Size = int64(len(r.scratch)) + rest
	}
	p.OpeningSize = p.Size - r.out.size()
}
