package catalog

import (
	"fmt"
	"slices"
)

const (
	// AtOnce is how many tables to give DescribeAll. Asking takes far longer than answering.
	AtOnce = 100
	// askedAlone is how many tables a Lookahead asks about before it lists any database.
	askedAlone = 20
	// A database is described in bulk once one in worthBulk of its tables has been wanted.
	worthBulk = 50
)

// Lookahead is Describe for a caller that may go on to want thousands of tables,
// and for which an answer from some time ago will do. The zero value is ready.
type Lookahead struct {
	asked     int
	databases map[string]*listing
}

// listing is what is known of one database.
type listing struct {
	names []string // sorted
	asked int
	// described has an entry for each run of AtOnce names that has been asked about.
	described map[int][]*Table
}

// Describe returns a table, and may ask about its neighbours too.
func (l *Lookahead) Describe(server Querier, database, name string) (*Table, error) {
	if l.asked++; l.asked <= askedAlone {
		return Describe(server, database, name)
	}
	d, err := l.list(server, database)
	if err != nil {
		return nil, err
	}
	i, exists := slices.BinarySearch(d.names, name)
	if !exists {
		return nil, fmt.Errorf("%s.%s: %w", database, name, ErrNoTable)
	}
	first := i - i%AtOnce
	run, known := d.described[first]
	if d.asked++; !known && d.asked*worthBulk >= len(d.names) {
		// A neighbour may be to blame for an error. Each table then gets its own answer.
		run, _ = DescribeAll(server, database, d.names[first:min(first+AtOnce, len(d.names))])
		d.described[first] = run
	}
	if run == nil || run[i-first] == nil {
		return Describe(server, database, name)
	}
	table := run[i-first]
	run[i-first] = nil // the caller keeps it for as long as it needs it
	return table, nil
}

func (l *Lookahead) list(server Querier, database string) (*listing, error) {
	if d := l.databases[database]; d != nil {
		return d, nil
	}
	result, err := server.Query("SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = " + inHex(database))
	if err != nil {
		return nil, fmt.Errorf("listing the tables of %s: %w", database, err)
	}
	d := &listing{described: map[int][]*Table{}}
	for _, row := range result {
		d.names = append(d.names, row[0])
	}
	if slices.Sort(d.names); l.databases == nil {
		l.databases = map[string]*listing{}
	}
	l.databases[database] = d
	return d, nil
}
