package filter

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/mysql-relay/relay/filter/statement"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

// obstacle is a reason not to send a transaction. It names tables, columns and
// rules, and never quotes data.
type obstacle struct {
	reason string
	// passable is set if the operator may have the statement sent as it is.
	passable bool
}

func (o *obstacle) Error() string { return o.reason }

func passable(format string, args ...any) *obstacle {
	return &obstacle{fmt.Sprintf(format, args...), true}
}

func impassable(format string, args ...any) *obstacle {
	return &obstacle{reason: fmt.Sprintf(format, args...)}
}

func unreadable(s *statement.Statement, err error) *obstacle {
	return passable("%s cannot be read to its end: %v", s.Verb, err)
}

var errNoTarget = errors.New("it assigns to no table by name")

func unclassified(s *statement.Statement) *obstacle {
	return passable("cannot tell which tables a statement writes (%s): %v",
		cmp.Or(s.Verb, "unknown keyword"), cmp.Or(s.WhyUnknown, errNoTarget))
}

// StopError says why a stream must not go past a transaction.
type StopError struct {
	Filter   string
	GTID     gtid.GTID // zero without GTIDs
	Start    binlog.Position
	Reason   string
	Passable bool
}

// Error is for the operator. It may name excluded tables.
func (e *StopError) Error() string { return e.wayOn() + ": " + e.Reason }

// ForReader is what the filter's user may be told.
func (e *StopError) ForReader() string { return e.wayOn() + ". The relay's log has the reason" }

func (e *StopError) wayOn() string {
	id, ways := e.Start.String(), "skip (send it empty)"
	if !e.GTID.IsZero() {
		id = e.GTID.String()
	}
	if e.Passable {
		ways += " or pass (send it anyway)"
	}
	return fmt.Sprintf("stopped before %s; change [filters.%s] or list it there under %s, and reload the relay", id, e.Filter, ways)
}

// transactionSet is the transactions of a pass or skip list.
type transactionSet struct {
	gtids  gtid.Set
	starts map[binlog.Position]bool
	used   bool
}

func (s *transactionSet) compile(key string, entries []string) (problems RuleErrors) {
	s.used = len(entries) > 0
	for i, entry := range entries {
		set, err := gtid.Parse(entry)
		if err == nil && !set.IsEmpty() {
			s.gtids = s.gtids.Union(set)
			continue
		}
		file, number, _ := strings.Cut(entry, ":")
		offset, err := strconv.ParseInt(number, 10, 64)
		if err != nil || !strings.Contains(file, ".") {
			problems = append(problems, mistake(key, i, fmt.Errorf(
				`%q must be a GTID set, or a position such as "binlog.000042:1234"`, entry)))
			continue
		}
		if s.starts == nil {
			s.starts = map[binlog.Position]bool{}
		}
		s.starts[binlog.Position{File: file, Offset: binlog.Offset(offset)}] = true
	}
	return problems
}

func (s *transactionSet) has(id gtid.GTID, start binlog.Position) bool {
	return s.starts[start] || s.gtids.Has(id)
}
