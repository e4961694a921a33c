package filter

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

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
