package filter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/filter/statement"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

// obstacle is a reason not to send a transaction. It never quotes data. What may
// be excluded must be among its args as a statement.Name or a ruleName, so that
// the reader can be told the rest.
type obstacle struct {
	format string
	args   []any
	// passable is set if the operator may have the statement sent as it is.
	passable bool
}

func passable(format string, args ...any) *obstacle { return &obstacle{format, args, true} }

func impassable(format string, args ...any) *obstacle { return &obstacle{format, args, false} }

func (o *obstacle) Error() string { return fmt.Sprintf(o.format, o.args...) }

// discreet is Error without the names that f excludes.
func (o *obstacle) discreet(f *Filter) string {
	args := slices.Clone(o.args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case statement.Name:
			if !f.KeepsDatabase(arg.Database) || arg.Object != "" && !f.KeepsTable(arg.Database, arg.Object) {
				args[i] = "<hidden>"
			}
		case ruleName:
			args[i] = arg.key
		case *obstacle:
			args[i] = arg.discreet(f)
		}
	}
	return fmt.Sprintf(o.format, args...)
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
	Passable bool
	// Reason may name what is excluded, and DiscreetReason does not.
	Reason, DiscreetReason string
}

// Error is for the operator. The way on comes first: a replica shows about 400 bytes.
func (e *StopError) Error() string { return e.wayOn() + ": " + e.Reason }

// ForReader is what the filter's user may be told.
func (e *StopError) ForReader() string { return e.wayOn() + ": " + e.DiscreetReason }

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
