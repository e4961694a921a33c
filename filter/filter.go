// Package filter decides what of a transaction a reader may see, and rewrites
// the transaction to match. It touches no socket and no disk.
//
// A [Filter] is a set of rules; its verdicts never change, and it may be shared. Each stream
// has its own [Rewriter], which works in two steps so that nothing is sent of a
// transaction that has to be refused, and so that its size is known first:
//
//	plan, err := rewriter.Plan(format, file, scanner) // decides and measures
//	err = rewriter.Emit(plan.Size, send)              // yields the events
//
// The same rules and the same transaction always give the same bytes. Readers
// that resume inside a transaction depend on it.
//
// A reading of a transaction (pass.go) hands its events to tablemap.go, rows.go
// and query.go, which collect the output in a spool. They ask table.go about a
// table, shape.go about a row, and judge.go about a statement. Behind those stand
// MySQL's own rules (names.go, native.go), those of mode "safe" (safe.go), and the
// rows and masks (restrict.go, guard.go).
package filter

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// outputVersion goes into every fingerprint. Raise it with any change to the
// bytes that some rules make of some transaction.
const outputVersion = 3

// Filter is compiled Rules. Its methods take names as they are on the primary.
type Filter struct {
	name         string
	mode         Mode
	names        *names
	restrictions restrictions
	pass, skip   transactionSet
	fingerprint  string
	// What its readers have found out about tables and statements.
	tables  memo[knownTable]
	changes memo[knownChange]
	sources memo[knownSources]
}

// New compiles rules. foldCase says that the primary's lower_case_table_names
// is not 0. The error is a [RuleErrors].
func New(name string, rules Rules, maskKey []byte, foldCase bool) (*Filter, error) {
	f := &Filter{name: name, mode: rules.Mode}
	var problems RuleErrors
	f.names, problems = newNames(rules, foldCase)
	problems = append(problems, f.restrictions.compile(f.names, rules, maskKey)...)
	problems = append(problems, f.pass.compile("pass", rules.Pass)...)
	problems = append(problems, f.skip.compile("skip", rules.Skip)...)
	switch f.mode {
	case "":
		f.mode, rules.Mode = Safe, Safe
	case Safe, MySQL:
	default:
		problems = append(problems, RuleError{"mode", fmt.Errorf("%q must be %q or %q", f.mode, Safe, MySQL)})
	}
	if len(problems) > 0 {
		return nil, problems
	}
	encoded, err := json.Marshal(rules) //nolint:gosec // Pass is no password
	f.fingerprint = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(encoded, " %d %q %t", outputVersion, maskKey, foldCase)))
	return f, err
}

// Name is the filter's name in the configuration.
func (f *Filter) Name() string { return f.name }

// Fingerprint is equal for two filters only if they give the same bytes.
func (f *Filter) Fingerprint() string { return f.fingerprint }

// Rename applies rewrite_db.
func (f *Filter) Rename(database string) string { return f.names.rename(database) }

// KeepsTable reports whether rows of the table are sent.
func (f *Filter) KeepsTable(database, table string) bool {
	if f.mode == MySQL {
		return f.names.nativeTable(f.Rename(database), table).keep
	}
	return f.names.safeTable(f.Rename(database), table).keep
}

// KeepsDatabase reports whether the database could hold a kept table. Its
// routines and events go with it.
func (f *Filter) KeepsDatabase(database string) bool {
	return f.names.safeDatabase(f.Rename(database)).keep
}

// KeepsWholeDatabase reports whether every table that the database has, or may
// come to have, is sent with all its rows and columns.
func (f *Filter) KeepsWholeDatabase(database string) bool {
	return f.names.everyTableOf(f.Rename(database)) && !f.restrictions.reach(database)
}
