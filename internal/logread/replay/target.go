package replay

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mysql-relay/relay/filter/statement"
	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// target is a table that the script changes.
type target struct {
	*logread.Table
	quoted  string
	columns []literal.Column
	// generated is nil if only the server that runs the script can tell.
	generated []bool
	// variable names those in which the script keeps what that server says.
	variable string

	// The checks that have been written in this epoch.
	epoch          int
	checkedColumns bool
	checked        [rows.Delete + 1]bool
}

func (s *script) targetOf(table *logread.Table) *target {
	t := s.targets.Get(table, func(table *logread.Table) *target {
		s.targetCount++
		t := &target{Table: table, quoted: literal.Name(table.Database, table.Name), epoch: -1, variable: fmt.Sprint("@assignable", s.targetCount)}
		shape := *table.Table
		if table.Borrowed { // the log's numbers are surer than the server's labels
			shape.Columns = slices.Clone(shape.Columns)
			for i := range shape.Columns {
				shape.Columns[i].Labels = nil
			}
		}
		t.columns = literal.Columns(&shape)
		return t
	})
	if t.epoch != s.epoch {
		name := tableName{t.Database, t.Name}
		t.epoch, t.checkedColumns, t.checked, t.generated = s.epoch, false, [rows.Delete + 1]bool{}, nil
		if s.ordinary[name] {
			t.generated = make([]bool, len(t.columns))
		} else if now, err := t.OnServer(); err == nil {
			t.generated = now.Generated
		} else if s.Plain {
			t.generated = make([]bool, len(t.columns))
		}
		s.borrowed[name] = s.borrowed[name] || t.Borrowed
	}
	return t
}

func (t *target) isGenerated(column int) bool { return t.generated != nil && t.generated[column] }

// overhear learns from DDL which tables have no generated columns. It takes the
// words that could bring one in, or another table in its place, as doing so.
func (s *script) overhear(e *logread.Entry) {
	st := e.Statement
	if st.Kind == statement.Unknown {
		clear(s.ordinary)
	}
	if st.Kind != statement.Definition && st.Verb != "CREATE TABLE" {
		return
	}
	mentions := func(words ...string) bool {
		found, err := st.Mentions(func(name string) bool { return slices.Contains(words, strings.ToUpper(name)) })
		return found || err != nil
	}
	doubtful := mentions("AS", "LIKE", "RENAME")
	for _, name := range slices.Concat(st.Writes, st.MayWrite) {
		if key := (tableName{name.Database, name.Object}); doubtful {
			delete(s.ordinary, key)
		} else if st.Verb == "CREATE TABLE" && !mentions("IF", "TEMPORARY") {
			s.ordinary[key] = true
		}
	}
}

// forgetSpooledChecks is for when checks in the spool may never be run.
func (s *script) forgetSpooledChecks() {
	if s.epoch > 0 {
		s.epoch++
	}
}

// check writes, once, what must hold on the server for op on t to be exact.
func (s *script) check(t *target, op rows.Op, flags rows.Flags) {
	if t.checked[op] {
		return
	}
	t.checked[op] = true
	var sql strings.Builder
	database, name := literal.String(t.Database), literal.String(t.Name)
	table := fmt.Sprintf("TABLE_SCHEMA = %s AND TABLE_NAME = %s", database, name)
	if !t.checkedColumns {
		t.checkedColumns = true
		t.writeColumnChecks(&sql, table)
		t.writeFitCheck(&sql, table)
	}
	if op != rows.Insert && len(t.Key) > 0 {
		t.writeKeyCheck(&sql, table)
	}
	if !s.AllowTriggers {
		writeStop(&sql, fmt.Sprintf("EXISTS (SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = %s "+
			"AND EVENT_OBJECT_TABLE = %s AND EVENT_MANIPULATION = '%v')", database, name, op),
			"a trigger on %s would repeat what the log holds already; drop it for now or add --allow-triggers", t)
	}
	if s.Undo && op != rows.Delete && flags&rows.CascadesLogged == 0 && flags&rows.NoForeignKeyChecks == 0 {
		changes, rule := "deletes from", "DELETE_RULE IN ('CASCADE', 'SET NULL')"
		if op == rows.Update { // under CASCADE, the undo cascades too
			changes, rule = "any key changes in", "UPDATE_RULE = 'SET NULL'"
		}
		fmt.Fprintf(&sql, "SELECT CONCAT('%s ', %s, ' cascaded to ', TABLE_NAME, '; the log lacks those rows') AS warning "+
			"FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE UNIQUE_CONSTRAINT_SCHEMA = %s AND REFERENCED_TABLE_NAME = %[2]s "+
			"AND %[4]s;\n", changes, name, database, rule)
	}
	if s.epoch == 0 {
		s.checks = append(s.checks, sql.String()...)
	} else {
		s.spool.add([]byte(sql.String()))
	}
}

// maskBits is how many columns one variable tells of: those of MAKE_SET.
const maskBits = 64

// mask names the variable in which the bit of a column is clear if it is generated.
func (t *target) mask(column int) string {
	if column < maskBits {
		return t.variable
	}
	return fmt.Sprint(t.variable, "_", column/maskBits)
}

func (t *target) writeColumnChecks(sql *strings.Builder, table string) {
	quoted, names := make([]string, len(t.columns)), make([]string, len(t.columns))
	for i, c := range t.columns {
		quoted[i], names[i] = c.Quoted, literal.String(c.Name)
	}
	fmt.Fprintf(sql, "DO EXISTS (SELECT %s FROM %s LIMIT 0);\n", strings.Join(quoted, ", "), t.quoted)
	for first := 0; first < len(names); first += maskBits {
		chunk := names[first:min(len(names), first+maskBits)]
		fmt.Fprintf(sql, "SET %s = (SELECT ~BIT_OR(1 << FIELD(CAST(COLUMN_NAME AS BINARY), %s) - 1) FROM information_schema.COLUMNS "+
			"WHERE %s AND EXTRA RLIKE '(VIRTUAL|STORED) GENERATED');\n", t.mask(first), strings.Join(chunk, ", "), table)
		if t.generated != nil {
			var expected uint64
			for i := range chunk {
				if t.generated[first+i] {
					expected |= 1 << i
				}
			}
			writeStop(sql, fmt.Sprintf("~%s <> %d", t.mask(first), expected),
				"%s has other generated columns than this script expects; make it again without --plain or --upstream", t)
		}
	}
}

// writeStop writes a statement that fails with a message if a condition holds.
// Outside stored programs, only a bad value for a variable does that.
func writeStop(sql *strings.Builder, condition, message string, t *target) {
	fmt.Fprintf(sql, "SET sql_mode = IF(%s, %s, @@sql_mode);\n", condition, literal.String("relay: "+fmt.Sprintf(message, t.Table.Table)))
}
