package dump

import (
	"fmt"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/filter"
)

// Filters knows each user's filter. Running dumps take up a change between two
// transactions. Its methods may be called from any goroutine.
type Filters struct {
	source Source
	logger *zap.Logger
	ledger *ledger
	// byUser has an entry for every user, so that one who is gone is not taken
	// for one without a filter.
	byUser atomic.Pointer[map[string]userFilter]

	mu       sync.Mutex // guards the map, not the counters in it
	counters map[string]*counters
}

// userFilter is a filter for each way in which the primary may treat case.
// Both are nil for a user who sees everything.
type userFilter struct{ exact, folding *filter.Filter }

// NewFilters returns the filters of a configuration.
func NewFilters(cfg *conf.Config, source Source, logger *zap.Logger) (*Filters, error) {
	fs := &Filters{source: source, logger: logger, ledger: openLedger(cfg.DataDir, logger), counters: map[string]*counters{}}
	return fs, fs.Load(cfg)
}

// Load replaces all filters, or after an error none.
func (fs *Filters) Load(cfg *conf.Config) error {
	// Users of one filter get the same value, so that their dumps share its work.
	byUser, byName := map[string]userFilter{}, map[string]userFilter{"": {}}
	for name, user := range cfg.Users {
		compiled, done := byName[user.Filter]
		if !done {
			var err error
			if compiled.exact, err = cfg.Filter(user.Filter, false); err != nil {
				return fmt.Errorf("filters.%s: %w", user.Filter, err)
			}
			// A rule can be dead only once case is ignored. Of then reports it.
			compiled.folding, _ = cfg.Filter(user.Filter, true)
			byName[user.Filter] = compiled
			fs.countersOf(user.Filter)
		}
		byUser[name] = compiled
	}
	fs.byUser.Store(&byUser)
	return nil
}

// Of returns a user's filter, or nil for one who sees everything.
func (fs *Filters) Of(user string) (*filter.Filter, error) {
	compiled, known := (*fs.byUser.Load())[user]
	switch {
	case !known:
		return nil, fmt.Errorf("the configuration has no user %q", user)
	case compiled.exact == nil:
		return nil, nil
	}
	switch setting := fs.source.Variables()["lower_case_table_names"]; {
	case setting == "":
		return nil, fmt.Errorf("filter %s must wait until the primary has told its lower_case_table_names", compiled.exact.Name())
	case setting == "0":
		return compiled.exact, nil
	case compiled.folding == nil:
		return nil, fatal("The primary ignores the case of names, and then [filters.%s] has a rule that can never match; spell each database one way", compiled.exact.Name())
	}
	return compiled.folding, nil
}

// filters reports whether a user has a filter.
func (fs *Filters) filters(user string) bool { return (*fs.byUser.Load())[user].exact != nil }

// Decisions counts what one filter has done, over all of its readers.
type Decisions struct {
	Kept, Changed, Emptied int64 // transactions
	// Stopped counts the streams that it stopped.
	Stopped int64
	// Differed counts the transactions that mode "safe" would have treated otherwise.
	Differed int64
	// BytesRead is the size of the transactions as stored, and BytesSent as sent.
	BytesRead, BytesSent int64
}

type counters struct {
	mu sync.Mutex
	Decisions
}

func (c *counters) add(d Decisions) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Kept, c.Changed, c.Emptied = c.Kept+d.Kept, c.Changed+d.Changed, c.Emptied+d.Emptied
	c.Stopped, c.Differed = c.Stopped+d.Stopped, c.Differed+d.Differed
	c.BytesRead, c.BytesSent = c.BytesRead+d.BytesRead, c.BytesSent+d.BytesSent
}

func (fs *Filters) countersOf(name string) *counters {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.counters[name] == nil {
		fs.counters[name] = &counters{}
	}
	return fs.counters[name]
}

// Decisions returns the counts since the start, by the filter's name.
func (fs *Filters) Decisions() map[string]Decisions {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	all := make(map[string]Decisions, len(fs.counters))
	for name, c := range fs.counters {
		c.mu.Lock()
		all[name] = c.Decisions
		c.mu.Unlock()
	}
	return all
}
