package filter

import (
	"fmt"
	"strconv"
	"strings"
)

// Mode says how a filter judges statements.
type Mode string

// The modes. docs/filters.md lists where they differ.
const (
	// Safe judges a statement by what it writes, and stops rather than lose or leak.
	Safe Mode = "safe"
	// MySQL decides as a replica with the same replicate-* options would.
	MySQL Mode = "mysql"
)

// Rules is a filter as the operator wrote it.
type Rules struct {
	Mode            Mode       `toml:"mode"`
	DoDB            []string   `toml:"do_db"`
	IgnoreDB        []string   `toml:"ignore_db"`
	DoTable         []string   `toml:"do_table"`
	IgnoreTable     []string   `toml:"ignore_table"`
	WildDoTable     []string   `toml:"wild_do_table"`
	WildIgnoreTable []string   `toml:"wild_ignore_table"`
	RewriteDB       []string   `toml:"rewrite_db"`
	Rows            []RowRule  `toml:"rows"`
	Masks           []MaskRule `toml:"masks"`
	// Unrestricted lists tables that are spelt nearly like one in Rows or Masks,
	// and are sent whole on purpose.
	Unrestricted []string `toml:"unrestricted"`
	// Pass and Skip name transactions, by GTID set or file:position, that
	// would stop a stream.
	Pass []string `toml:"pass"`
	Skip []string `toml:"skip"`
}

// RuleError is a mistake in one rule.
type RuleError struct {
	Key string // such as "mode", or "do_db.0" for the first of a list
	Err error
}

func mistake(key string, index int, err error) RuleError {
	return RuleError{key + "." + strconv.Itoa(index), err}
}

// RuleErrors is every mistake in some Rules.
type RuleErrors []RuleError

func (e RuleErrors) Error() string {
	lines := make([]string, len(e))
	for i, mistake := range e {
		lines[i] = fmt.Sprintf("%s: %v", mistake.Key, mistake.Err)
	}
	return strings.Join(lines, "\n")
}
