package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const systemSchemas = "('mysql', 'sys', 'information_schema', 'performance_schema')"

// TableName is a table's database and name.
type TableName struct{ Database, Table string }

func (n TableName) String() string { return QuoteName(n.Database) + "." + QuoteName(n.Table) }

// Contents holds the rows of tables, each row quoted, in sorted order.
type Contents map[TableName][]string

// Contents reads every user table. A value over 200 bytes is given by its SHA-256.
func (m *MySQL) Contents(t T) Contents {
	t.Helper()
	conn, err := m.Dial()
	Check(t, err)
	defer conn.Close()
	s := Session{conn}

	values := map[TableName][]string{}
	for _, row := range s.Query(t, `SELECT c.table_schema, c.table_name, c.column_name
		FROM information_schema.columns c JOIN information_schema.tables t
		ON BINARY t.table_schema = BINARY c.table_schema AND BINARY t.table_name = BINARY c.table_name
		WHERE t.table_type = 'BASE TABLE' AND c.table_schema NOT IN `+systemSchemas+`
		AND t.table_schema NOT IN `+systemSchemas+` ORDER BY c.ordinal_position`).Rows {
		name, value := TableName{row[0], row[1]}, "CAST("+QuoteName(row[2])+" AS BINARY)"
		values[name] = append(values[name], fmt.Sprintf("IF(LENGTH(%[1]s) > 200, SHA2(%[1]s, 256), %[1]s)", value))
	}
	contents := Contents{}
	for name, columns := range values {
		rows := []string{}
		for _, row := range s.Query(t, "SELECT "+strings.Join(columns, ", ")+" FROM "+name.String()).Rows {
			rows = append(rows, fmt.Sprintf("%q", row))
		}
		slices.Sort(rows)
		contents[name] = rows
	}
	return contents
}

// Diff describes how got differs from c, or returns nil.
func (c Contents) Diff(got Contents) error {
	var diffs []error
	for name := range got {
		if _, ok := c[name]; !ok {
			diffs = append(diffs, fmt.Errorf("%v should not exist", name))
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(c), func(a, b TableName) int { return strings.Compare(a.String(), b.String()) }) {
		want := c[name]
		rows, ok := got[name]
		switch {
		case !ok:
			diffs = append(diffs, fmt.Errorf("%v is missing", name))
		case !slices.Equal(rows, want):
			i := firstDifference(rows, want)
			diffs = append(diffs, fmt.Errorf("%v has %d rows, want %d; first difference: %v, want %v",
				name, len(rows), len(want), rows[i:min(i+1, len(rows))], want[i:min(i+1, len(want))]))
		}
	}
	return errors.Join(diffs...)
}

func firstDifference[E comparable](a, b []E) (i int) {
	for i < len(a) && i < len(b) && a[i] == b[i] {
		i++
	}
	return i
}

// EqualTables requires that primary has tables, and replica the same with the same rows.
func EqualTables(t T, primary, replica *MySQL) {
	t.Helper()
	want := primary.Contents(t)
	if len(want) == 0 {
		t.Fatalf("the primary has no tables to compare")
	}
	Check(t, want.Diff(replica.Contents(t)))
}

// EqualFiles waits for the relay to catch up, then requires that its newest
// files are the primary's, byte for byte, as far back as both have them. Only
// the in-use flag of the open file may differ.
func EqualFiles(t T, primary *MySQL, relay *Relay) {
	t.Helper()
	relay.WaitStored(t, primary)
	names, stored := primary.BinaryLogs(t), relay.Files(t)
	if len(stored) == 0 {
		t.Fatalf("relay.index is empty")
	}
	for back := 1; back <= min(len(names), len(stored)); back++ {
		name, path := names[len(names)-back], stored[len(stored)-back]
		if filepath.Base(path) != name {
			t.Fatalf("the relay has %v, the primary %v", stored, names)
		}
		Check(t, diffFiles(primary.BinlogPath(name), path, back == 1))
	}
}

func diffFiles(wantPath, gotPath string, open bool) error {
	const inUseOffset, chunk = 21, 1 << 20
	want, err := os.Open(wantPath)
	if err != nil {
		return err
	}
	defer want.Close()
	got, err := os.Open(gotPath)
	if err != nil {
		return err
	}
	defer got.Close()

	a, b := make([]byte, chunk), make([]byte, chunk)
	for offset := int64(0); ; offset += chunk {
		n, errA := want.ReadAt(a, offset)
		m, errB := got.ReadAt(b, offset)
		for _, err := range []error{errA, errB} {
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
		}
		if open && offset == 0 {
			a[inUseOffset] |= 1
			b[inUseOffset] |= 1
		}
		if !bytes.Equal(a[:n], b[:m]) {
			return fmt.Errorf("%s differs from %s at offset %d", gotPath, wantPath, offset+int64(firstDifference(a[:n], b[:m])))
		}
		if n < chunk {
			return nil
		}
	}
}
