package replay

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/rows"
)

// transaction is what has been spooled of the one being read.
type transaction struct {
	begun      bool
	start      mark
	savepoints []mark
	statements int // in statement format
	isPrepare  bool
}

// mark is a place that a transaction can be rolled back to.
type mark struct {
	name       string
	size       int64
	statements int
}

func (s *script) control(e *logread.Entry) error {
	name := string(e.ControlName)
	switch e.Control {
	case logread.Savepoint:
		if s.open.begun {
			s.open.savepoints = append(s.open.savepoints, mark{name, s.spool.size(), s.open.statements})
		}
	case logread.Rollback, logread.RollbackTo:
		return s.rollBack(name)
	case logread.XACommit, logread.XARollback:
		changes, known := s.prepared[name]
		delete(s.prepared, name)
		if known && e.Control == logread.XARollback {
			s.spool.drop(changes)
		} else if !known && e.Control == logread.XACommit {
			return fmt.Errorf("it commits XA transaction %s, whose changes lie before the range: start earlier, or leave it out with --exclude-gtids", name)
		}
	default:
	}
	return nil
}

// rollBack takes back what was spooled since a savepoint. One that is not known
// came before the first change. The server logs a rollback only if a table
// without transactions was changed too, but the rows of those are logged apart.
func (s *script) rollBack(savepoint string) error {
	t := &s.open
	if !t.begun {
		return nil
	}
	for len(t.savepoints) > 0 && !strings.EqualFold(t.savepoints[len(t.savepoints)-1].name, savepoint) {
		t.savepoints = t.savepoints[:len(t.savepoints)-1]
	}
	to := t.start
	if t.begun = len(t.savepoints) > 0; t.begun {
		to = t.savepoints[len(t.savepoints)-1]
	}
	if t.statements > to.statements {
		return errors.New("it rolls back statement-format changes, some of which may have lasted; use mysqlbinlog")
	}
	s.spool.truncate(to.size)
	s.forgetSpooledChecks()
	return nil
}

var commit = []byte("COMMIT;\n")

// begin opens a transaction in the script at its first change. Since a reversed
// spool is read from its end, it gets the closing piece first.
func (s *script) begin(t *logread.Transaction) {
	if s.open.begun {
		return
	}
	s.open.begun, s.open.start = true, mark{size: s.spool.size(), statements: s.open.statements}
	if s.Undo {
		s.spool.add(commit)
	} else {
		s.spool.add(s.headingOf(t), []byte("BEGIN;\n"))
	}
}

func (s *script) commit(t *logread.Transaction) {
	switch {
	case !s.open.begun:
	case s.Undo:
		s.spool.add(s.headingOf(t), []byte("BEGIN;\n"))
	default:
		s.spool.add(commit)
	}
	s.open.begun = false
}

func (s *script) EndTransaction(t *logread.Transaction) error {
	start := s.spool.size()
	if s.open.begun {
		start = s.open.start.size
	}
	if s.commit(t); s.open.isPrepare {
		s.prepared[t.XID] = span{start, s.spool.size()}
		s.forgetSpooledChecks()
	}
	s.open, s.settings = transaction{savepoints: s.open.savepoints[:0]}, s.settings[:0]
	return s.spool.err
}

// headingOf returns a comment that says where a transaction is in the log.
func (s *script) headingOf(t *logread.Transaction) []byte {
	b := append(s.heading[:0], s.file.Of(t.Start.File, commentOn)...) //nolint:gocritic // it is stored back below
	b = rows.AppendUint(b, uint64(t.Start.Offset))
	b = append(append(b, "  "...), s.stamp.Of(t.Timestamp, logread.LocalTime)...)
	if !t.GTID.IsZero() {
		b = logread.AppendGTID(append(b, "  "...), t.GTID, &s.origin)
	}
	s.heading = append(b, '\n') //nolint:gocritic // b began as s.heading
	return s.heading
}

func commentOn(file string) string {
	return "\n-- " + strings.Map(func(r rune) rune { return max(r, ' ') }, file) + ":" // a new line would end it
}
