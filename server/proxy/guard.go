package proxy

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mysql-relay/relay/filter"
)

// ErrPastFilter means that an account can read more than a filter lets through.
var ErrPastFilter = errors.New("the proxy account's grants reach past the filter")

// surveyInterval is how long a look at every table that the account sees is
// trusted. It takes time for each table, so it cannot go with each statement.
const surveyInterval = time.Second

// Query runs a statement on the primary.
type Query func(statement string) ([][]string, error)

// Guard checks that all that an account may read is sent in full under a
// filter. Its checks fail with ErrPastFilter, in words that may name excluded
// tables and are for the operator. They must run on a connection that no client
// has used, since a session's settings could change the answers.
type Guard struct {
	Filter *filter.Filter

	grants   []grant // at the last survey
	surveyed time.Time
}

// IsStale reports whether the next Check will look at every table again.
func (g *Guard) IsStale() bool { return time.Since(g.surveyed) > surveyInterval }

// Check judges the account as it stands now.
func (g *Guard) Check(query Query) error {
	grants, err := readGrants(query)
	if err != nil {
		return err
	}
	if g.IsStale() || !slices.EqualFunc(grants, g.grants, grant.equal) {
		if err := g.survey(query, grants); err != nil {
			return err
		}
		g.grants, g.surveyed = grants, time.Now()
	}
	return checkDefiners(query)
}

const notSystem = " NOT IN ('information_schema', 'performance_schema')"

// survey judges the grants, and what the account can in fact see. That includes
// what SHOW GRANTS leaves out: grants to the anonymous user, or to this name at other hosts.
func (g *Guard) survey(query Query, grants []grant) error {
	for _, granted := range grants {
		if reason := granted.pastFilter(g.Filter); reason != "" {
			return fmt.Errorf("%w: %s", ErrPastFilter, reason)
		}
	}
	tables, err := query("SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema" + notSystem)
	for _, t := range tables {
		if !sentInFull(g.Filter, t[0], t[1]) {
			return fmt.Errorf("%w: it can see %s.%s, which the filter excludes, masks or thins out; look for a grant to a pattern or to the anonymous user", ErrPastFilter, t[0], t[1])
		}
	}
	return err
}

// checkDefiners refuses what reads with another account's rights, since this one cannot see what that reads.
func checkDefiners(query Query) error {
	const borrows = " WHERE security_type = 'DEFINER' AND definer <> CURRENT_USER() AND "
	borrowing, err := query("SELECT 'view', table_schema, table_name FROM information_schema.views" + borrows + "table_schema" + notSystem +
		" UNION ALL SELECT 'routine', routine_schema, routine_name FROM information_schema.routines" + borrows + "routine_schema" + notSystem + " LIMIT 1")
	if err == nil && len(borrowing) > 0 {
		b := borrowing[0]
		return fmt.Errorf("%w: the %s %s.%s reads with its definer's rights; make it SQL SECURITY INVOKER, or grant the kept tables one by one", ErrPastFilter, b[0], b[1], b[2])
	}
	return err
}
