package logread

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
	"github.com/mysql-relay/relay/integration/harness/random"
)

func TestUndoAndRedoOfRandomTables(t *testing.T) {
	// The long tests run both kinds on every version.
	t.Run("5.7/each type", func(t *testing.T) { findEachType(t, server(t, harness.MySQL57), 0) })
	t.Run("8.4/mixed", func(t *testing.T) { roundTrip(t, server(t, harness.MySQL84), 1) })
	t.Run("9.6/each type", func(t *testing.T) { findEachType(t, server(t, harness.MySQL96), 2) })
}

// MySQL's default since 8.0 logs signs and character sets, but no names.
func TestUndoAndRedoWithMinimalMetadata(t *testing.T) {
	m := server(t, harness.MySQL84)
	m.Exec(t, "SET GLOBAL binlog_row_metadata = MINIMAL")
	defer m.Exec(t, "SET GLOBAL binlog_row_metadata = FULL")
	findEachType(t, m, 104)
}

// roundTrip changes random tables, then undoes and redoes the changes in each
// form that a script can take.
func roundTrip(t *testing.T, m *harness.MySQL, seed uint64) {
	source, session := random.New(seed, m.Version), m.Connect(t)
	session.Exec(t, random.Session, "CREATE DATABASE `d``b`")
	var tables []*random.Table
	for i, width := range []int{0, 0, 70, 70, 1, 1, 2, 2, 5, 5} {
		table := source.Table("d`b", i, width, i%2 == 0)
		session.Exec(t, "SET innodb_strict_mode = 0", table.Create(), table.Insert(12))
		tables = append(tables, table)
	}
	changes := []string{random.Session}
	for range 60 {
		if m.Version != harness.MySQL57 {
			changes = append(changes, fmt.Sprintf("SET binlog_transaction_compression = %d, binlog_row_value_options = '%s'",
				source.IntN(2), random.Pick(source, "", "PARTIAL_JSON", "PARTIAL_JSON")))
		}
		changes = append(changes, "BEGIN")
		for range 1 + source.IntN(6) {
			changes = append(changes, random.Pick(source, tables...).Change())
		}
		changes = append(changes, "COMMIT")
	}
	undoAndRedo(t, m, tables, changes)
}

// findEachType checks that a row is found by a value of any type, as a key and
// among rows that differ in nothing else.
func findEachType(t *testing.T, m *harness.MySQL, seed uint64) {
	source := random.New(seed, m.Version)
	setUp, changes := []string{random.Session, "CREATE DATABASE d"}, []string{random.Session}
	var tables []*random.Table
	for i, c := range source.Columns() {
		table := source.TableOf("d", i, c, source.IntN(2) == 0)
		tables, setUp = append(tables, table), append(setUp, table.Create(), table.Insert(15))
		changes = append(changes, table.Insert(15), "DELETE FROM "+table.Name+" WHERE n < 3")
	}
	m.Exec(t, setUp...)
	undoAndRedo(t, m, tables, changes)
}

func undoAndRedo(t *testing.T, m *harness.MySQL, tables []*random.Table, changes []string) {
	session := m.Connect(t)
	session.Exec(t, random.Session)
	read := func() (contents [][]string) {
		for _, table := range tables {
			contents = append(contents, table.Read(t, session, true))
		}
		return contents
	}
	before := read()
	path := logOf(t, m, changes...)
	after := read()
	if reflect.DeepEqual(before, after) {
		t.Fatal("the workload changed nothing")
	}

	forms := [][]string{upstream(t, m)}
	if m.Version != harness.MySQL57 && m.Value(t, "SELECT @@binlog_row_metadata") == "FULL" {
		forms = append(forms, nil)
	}
	for _, flags := range forms {
		for _, step := range []struct {
			command string
			want    [][]string
		}{{"sql --undo", before}, {"sql", after}} {
			script := relay(t, slices.Concat(strings.Fields(step.command), flags, []string{path})...)
			if deferred := strings.Contains(script, "MAKE_SET("); deferred != (flags == nil) {
				t.Errorf("%s %q: statements are finished by the server: %t", step.command, flags, deferred)
			}
			apply(t, m, script)
			for i, got := range read() {
				if err := (harness.Contents{{}: step.want[i]}).Diff(harness.Contents{{}: got}); err != nil {
					t.Errorf("%s %q: %.300q: %v", step.command, flags, tables[i].Create(), err)
				}
			}
			if t.Failed() {
				return
			}
		}
		if len(events(t, append(flags, path)...)) < 60 || relay(t, append([]string{"events", path}, flags...)...) == "" {
			t.Error("the listing is short")
		}
	}
}
