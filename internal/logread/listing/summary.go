package listing

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/mysql-relay/relay/filter/statement"
	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/rows"
)

const (
	largestShown = 10
	tablesShown  = 5 // of each of those transactions
)

type tableKey struct {
	Database string `json:"database"`
	Table    string `json:"table"`
}

type tableTotals struct {
	tableKey
	Inserts    int64 `json:"inserts"`
	Updates    int64 `json:"updates"`
	Deletes    int64 `json:"deletes"`
	Statements int64 `json:"statements"`
	Bytes      int64 `json:"bytes"`
}

type transactionTotals struct {
	File     string     `json:"file"`
	Position int64      `json:"position"`
	Time     string     `json:"time"`
	GTID     string     `json:"gtid,omitempty"`
	Rows     int64      `json:"rows"`
	Bytes    int64      `json:"bytes"`
	Tables   []tableKey `json:"tables"`

	stamp uint32
}

// Summary is a [logread.Visitor] that counts changes and bytes by table, and
// finds the largest transactions.
type Summary struct {
	walker  rows.Walker
	tables  map[tableKey]*tableTotals
	current transactionTotals
	largest []transactionTotals

	transactions, bytes int64
	first, last         uint32
}

// NewSummary returns a Summary of nothing yet.
func NewSummary() *Summary {
	return &Summary{tables: map[tableKey]*tableTotals{}, largest: []transactionTotals{}}
}

func (s *Summary) totals(key tableKey) *tableTotals {
	if s.tables[key] == nil {
		s.tables[key] = &tableTotals{tableKey: key}
	}
	return s.tables[key]
}

func (s *Summary) charge(t *tableTotals, e *logread.Entry) {
	t.Bytes += int64(len(e.Event))
	if tables := s.current.Tables; len(tables) < tablesShown && !slices.Contains(tables, t.tableKey) {
		s.current.Tables = append(s.current.Tables, t.tableKey)
	}
}

// Visit counts one event.
func (s *Summary) Visit(e *logread.Entry) error {
	if e.IsStatement() {
		s.countStatement(e)
	}
	if e.Table == nil {
		return nil
	}
	t := logread.Memo(e.Table, func(t *logread.Table) *tableTotals { return s.totals(tableKey{t.Database, t.Name}) })
	if s.charge(t, e); !e.Event.Kind().IsRows() {
		return nil
	}
	count := [...]*int64{rows.Insert: &t.Inserts, rows.Update: &t.Updates, rows.Delete: &t.Deletes}[e.Rows.Op]
	for s.walker.Reset(e.Table.Table, &e.Rows); s.walker.Next(); {
		*count++
		s.current.Rows++
	}
	if err := s.walker.Err(); err != nil {
		return fmt.Errorf("%v: %w", e.Position, err)
	}
	return nil
}

func (s *Summary) countStatement(e *logread.Entry) {
	if st := e.Statement(); st.Kind == statement.Change || st.Kind == statement.Definition {
		for _, name := range st.Writes {
			t := s.totals(tableKey{name.Database, name.Object})
			t.Statements++
			s.charge(t, e)
		}
	}
}

// EndTransaction ranks a transaction by its size in the log.
func (s *Summary) EndTransaction(t *logread.Transaction) error {
	c := s.current
	s.current = transactionTotals{Tables: c.Tables[:0]}
	c.Bytes = int64(t.End - t.Start.Offset)
	s.first, s.last = min(cmp.Or(s.first, t.Timestamp), t.Timestamp), max(s.last, t.Timestamp)
	s.transactions, s.bytes = s.transactions+1, s.bytes+c.Bytes
	if len(s.largest) == largestShown && c.Bytes <= s.largest[largestShown-1].Bytes {
		return nil
	}
	c.File, c.Position, c.stamp, c.Time = t.Start.File, int64(t.Start.Offset), t.Timestamp, utcTime(t.Timestamp)
	if c.Tables = append([]tableKey{}, c.Tables...); !t.GTID.IsZero() {
		c.GTID = t.GTID.String()
	}
	s.largest = append(s.largest, c)
	slices.SortStableFunc(s.largest, func(a, b transactionTotals) int { return cmp.Compare(b.Bytes, a.Bytes) })
	s.largest = s.largest[:min(len(s.largest), largestShown)]
	return nil
}

func (s *Summary) byBytes() []*tableTotals {
	tables := slices.AppendSeq([]*tableTotals{}, maps.Values(s.tables))
	slices.SortFunc(tables, func(a, b *tableTotals) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Database, b.Database), cmp.Compare(a.Table, b.Table))
	})
	return tables
}

// WriteJSON prints the summary as one object.
func (s *Summary) WriteJSON(out io.Writer) error {
	return json.NewEncoder(out).Encode(struct {
		Transactions int64               `json:"transactions"`
		Bytes        int64               `json:"bytes"`
		Tables       []*tableTotals      `json:"tables"`
		Largest      []transactionTotals `json:"largest"`
	}{s.transactions, s.bytes, s.byBytes(), s.largest})
}

// WriteText prints the summary as two tables.
func (s *Summary) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Transactions: %d, %s", s.transactions, humanize.IBytes(uint64(s.bytes)))
	if s.transactions == 0 {
		fmt.Fprintln(w)
		return w.Flush()
	}
	fmt.Fprintf(w, ", from %s to %s\n\nTABLE\tINSERTS\tUPDATES\tDELETES\tSTATEMENTS\tBYTES\n", logread.LocalTime(s.first), logread.LocalTime(s.last))
	for _, t := range s.byBytes() {
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\t%d\n", tableName(t.Database, t.Table), t.Inserts, t.Updates, t.Deletes, t.Statements, t.Bytes)
	}
	fmt.Fprint(w, "\nLARGEST TRANSACTIONS\tTIME\tGTID\tROWS\tBYTES\tTABLES\n")
	for _, t := range s.largest {
		names := make([]string, len(t.Tables))
		for i, key := range t.Tables {
			names[i] = tableName(key.Database, key.Table)
		}
		fmt.Fprintf(w, "%s:%d\t%s\t%s\t%d\t%d\t%s\n",
			printable(t.File), t.Position, logread.LocalTime(t.stamp), cmp.Or(t.GTID, "-"), t.Rows, t.Bytes, strings.Join(names, " "))
	}
	return w.Flush()
}
