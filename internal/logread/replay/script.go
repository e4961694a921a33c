// Package replay turns the changes in a log into a script for the mysql client
// that makes them again, or takes them back.
//
// Nothing is printed until the whole range has been read and found exact, so a
// script is never half of what was asked for. Until then it lies in a spool.
package replay

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/progress"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// Options say what kind of script to write.
type Options struct {
	Undo bool
	// Plain takes it that no table has generated columns, unless that is known.
	Plain bool
	// AllowTriggers lets the script run where a trigger would fire again.
	AllowTriggers bool
	// AllowCascades lets an undo run where foreign keys have changed, or will
	// change, rows that the log lacks.
	AllowCascades bool
	// Force finds rows by their keys alone, and passes over those that are gone.
	Force bool
}

// Write reads the job and prints its script. If it fails for any reason but an
// error of out, it has printed nothing.
func Write(ctx context.Context, job logread.Job, options Options, out io.Writer) error {
	s := &script{
		Options: options, terminal: job.Terminal, spool: spool{reversed: options.Undo},
		prepared: map[string]span{}, ordinary: map[tableName]bool{}, borrowed: map[tableName]bool{},
		triggers: map[trigger]bool{}, checker: checker{holders: map[columnType]string{}},
	}
	s.changes = changeWriter{Options: options, spool: &s.spool}
	defer s.checks.close()
	defer s.spool.close()
	job.WholeTransactions, job.Overhear = true, s.overhear
	if err := job.Read(ctx, s); err != nil {
		return err
	}
	for xid, changes := range s.prepared {
		s.terminal.Notice("XA transaction %s is left out: it is prepared in the range, but not committed there", xid)
		s.spool.drop(changes)
	}
	if err := cmp.Or(s.spool.seal(), s.checks.seal()); err != nil || s.spool.size() == 0 {
		return err
	}
	if s.changes.deferred {
		s.terminal.Notice("the log does not say which columns are generated, so the script finds that out as it runs; " +
			"for plainer statements add --plain, or name a server with --upstream")
	}
	w := bufio.NewWriterSize(interruptible{ctx, out}, 64<<10)
	if fmt.Fprint(w, literal.Session); s.changes.countsRows { // the writer keeps its first error
		fmt.Fprint(w, prepareRowCheck)
	}
	for _, part := range []*spool{&s.checks, &s.spool} {
		if err := part.write(w); err != nil {
			return err
		}
	}
	return w.Flush()
}

type interruptible struct {
	ctx context.Context
	out io.Writer
}

func (w interruptible) Write(p []byte) (int, error) {
	if err := context.Cause(w.ctx); err != nil {
		return 0, err
	}
	return w.out.Write(p)
}

type tableName struct{ database, name string }

// script is the [logread.Visitor] that fills the spool.
type script struct {
	Options
	terminal *progress.Terminal
	spool    spool

	// checks run before any change. Those for tables that are first used after
	// some DDL cannot: they go in the spool, and hold for one epoch.
	checks      spool
	checker     checker
	epoch       int
	targetCount int
	// ordinary holds the tables seen to be created without generated columns,
	// and borrowed those that were written with names from the server.
	ordinary, borrowed map[tableName]bool
	// triggers holds those that the script itself is known to have in place.
	triggers map[trigger]bool

	changes changeWriter
	// settings are what the next statement-format change needs.
	settings []byte
	verbatim verbatim
	heading  []byte
	file     logread.Cached[string]
	stamp    logread.Cached[uint32]
	origin   logread.Cached[gtid.Origin]

	open transaction
	// prepared holds the XA transactions that await their outcome.
	prepared map[string]span
}

func (s *script) Visit(e *logread.Entry) error {
	err := s.visit(e)
	if err == nil {
		return s.spool.err
	}
	verb, t := "redo", e.Transaction
	if s.Undo {
		verb = "undo"
	}
	if t == nil || t.GTID.IsZero() {
		return fmt.Errorf("cannot %s the event at %v: %w", verb, e.Position, err)
	}
	return fmt.Errorf("cannot %s the event at %v, in transaction %v: %w", verb, e.Position, t.GTID, err)
}

func (s *script) visit(e *logread.Entry) error {
	switch kind := e.Event.Kind(); {
	case kind.IsRows():
		return s.rows(e)
	case e.IsStatement():
		return s.statement(e)
	case e.Control != logread.NoControl:
		return s.control(e)
	case kind == binlog.KindIntvar || kind == binlog.KindRand || kind == binlog.KindUserVar:
		setting, err := e.Setting()
		s.settings = append(append(s.settings, setting...), ";\n"...)
		return err
	case kind == binlog.KindIncident:
		return errors.New("it is an incident, by which the server says that changes are missing from its log")
	case !kind.IsKnown() && e.Event.Flags()&binlog.FlagIgnorable == 0:
		return fmt.Errorf("it is of a kind, %d, that this version of the relay does not know", uint8(kind))
	}
	s.open.isPrepare = s.open.isPrepare || e.IsPrepare()
	return nil
}

func (s *script) rows(e *logread.Entry) error {
	if err := e.Table.FindNames(); err != nil {
		return err
	}
	op := e.Rows.Op
	if s.Undo {
		op = rows.Delete - op
	}
	if len(s.triggers) > 0 && s.triggers[trigger{tableName{e.Table.Database, e.Table.Name}, op.String()}] {
		return fmt.Errorf("the script would create a trigger on %v that repeats what the log holds already; "+
			"leave its creation out with --exclude-gtids, or add --allow-triggers", e.Table.Table)
	}
	s.begin(e.Transaction)
	t, needed := s.targetOf(e.Table), s.checksFor(e, op)
	if needed&^t.checked != 0 {
		s.addChecks(s.checker.add(t, needed, op))
	}
	if err := s.changes.write(t, e, needed&canGuardDeletes != 0); err != nil {
		return err
	}
	if columns := s.changes.firstChanged; len(columns) > 0 {
		s.addChecks(s.checker.noneWasNulled(t, columns))
	}
	return nil
}

// checksFor returns what must hold on the server for op on e's table to be exact.
func (s *script) checksFor(e *logread.Entry, op rows.Op) check {
	needed := columnsFit
	if op != rows.Insert && len(e.Table.Key) > 0 {
		needed |= keyIsUnique
	}
	if !s.AllowTriggers {
		needed |= noTrigger << op
	}
	if s.Undo && !s.AllowCascades {
		needed |= cascadeChecks(e, op)
	}
	return needed
}

func (s *script) addChecks(sql []byte) {
	if s.epoch == 0 {
		s.checks.add(sql)
	} else {
		s.spool.add(sql)
	}
}

// forgetSpooledChecks is for when checks in the spool may never be run.
func (s *script) forgetSpooledChecks() {
	if s.epoch > 0 {
		s.epoch++
	}
}
