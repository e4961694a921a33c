package replay

import (
	"slices"

	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// Foreign keys can make an undo wrong in two ways. Before 9.6, MySQL does not log
// the rows that a cascade changes, so nothing can restore them. And on any version
// the DELETE that undoes an INSERT cascades to rows that have been added since.

// cascadeChecks returns what an undo that does op must check.
func cascadeChecks(e *logread.Entry, op rows.Op) check {
	switch {
	case e.Rows.Flags&rows.NoForeignKeyChecks != 0:
		return 0
	case op == rows.Delete && e.MayBeReferredTo:
		return canGuardDeletes
	case op == rows.Delete: // there was no such key then, so it is enough that there is none now
		return noCascadeFollows
	case op == rows.Insert && hidesCascades(e.Rows.Flags):
		return noCascadeWasLost
	default:
		return 0
	}
}

func hidesCascades(flags rows.Flags) bool {
	return flags&(rows.CascadesLogged|rows.NoForeignKeyChecks) == 0
}

// mayBeCascade reports whether rows are logged as MySQL 9.6 logs a cascade: without
// foreign key checks, in the statement of the change that caused it.
func mayBeCascade(e *logread.Entry) bool {
	const cascade = rows.CascadesLogged | rows.NoForeignKeyChecks
	return e.Rows.Flags&cascade == cascade && e.StatementTables > 1
}

const (
	changesOnDelete = " AND DELETE_RULE IN ('CASCADE', 'SET NULL')"
	// keyColumns has a row for each column of each foreign key.
	keyColumns = " FROM information_schema.KEY_COLUMN_USAGE k JOIN information_schema.REFERENTIAL_CONSTRAINTS r " +
		"USING (CONSTRAINT_SCHEMA, CONSTRAINT_NAME, TABLE_NAME, REFERENCED_TABLE_NAME)"
)

func (c *checker) refersToTable() string {
	return " WHERE UNIQUE_CONSTRAINT_SCHEMA = " + c.database + " AND REFERENCED_TABLE_NAME = " + c.name
}

func (c *checker) noDeleteCascades(before, after string) {
	c.stop(before, after, "EXISTS (SELECT 1 FROM information_schema.REFERENTIAL_CONSTRAINTS", c.refersToTable(), changesOnDelete, ")")
}

// noneWasNulled returns a stop for updates of columns that a key with ON UPDATE SET
// NULL refers to. Under ON UPDATE CASCADE, the undo cascades too.
func (c *checker) noneWasNulled(t *target, columns []int) []byte {
	c.begin(t)
	c.stop("key changes in ", " may have cascaded to rows that the log lacks; to restore the rest add --allow-cascades",
		"EXISTS (SELECT 1", keyColumns, c.refersToTable(), " AND UPDATE_RULE = 'SET NULL' AND REFERENCED_COLUMN_NAME IN (", c.names(columns), "))")
	return c.sql
}

// childless sets a variable to the start of a statement that fails if a row of the
// table has rows that its deletion would change. A condition that finds the row follows:
//
//	SET sql_mode = COALESCE((SELECT 'relay: ...' FROM parent WHERE (EXISTS (SELECT 1 FROM child
//	relay_child WHERE relay_child.up = parent.id)) AND
func (c *checker) childless() {
	name := func(column string) string { return "'`', REPLACE(" + column + ", '`', '``'), '`'" }
	message := c.message("relay: rows added since refer to the row of ", " on the next line and would be changed with it; "+
		"the transactions above this one are done; see --allow-cascades")
	c.write("SET group_concat_max_len = 1 << 30;\nSET @childless", c.table.number, " = (SELECT CONCAT(",
		literal.String("SET sql_mode = COALESCE((SELECT "+message+" FROM "+c.table.quoted+" WHERE ("),
		", COALESCE(GROUP_CONCAT(test SEPARATOR ' OR '), 'FALSE'), ') AND ') FROM (SELECT CONCAT('EXISTS (SELECT 1 FROM ', ",
		name("CONSTRAINT_SCHEMA"), ", '.', ", name("TABLE_NAME"), ", ' relay_child WHERE ', GROUP_CONCAT('relay_child.', ", name("COLUMN_NAME"), ", ",
		literal.String(" = "+c.table.quoted+"."), ", ", name("REFERENCED_COLUMN_NAME"), " SEPARATOR ' AND '), ", c.isOtherRow(), ", ')') test",
		keyColumns, c.refersToTable(), changesOnDelete, " GROUP BY CONSTRAINT_SCHEMA, CONSTRAINT_NAME, TABLE_NAME) tests);\n")
}

// isOtherRow returns an expression for what childless adds to the test of a key
// that refers to its own table. A row may refer to itself.
func (c *checker) isOtherRow() string {
	t, condition := c.table, " AND (FALSE"
	for _, i := range t.Key {
		condition += " OR relay_child." + t.columns[i].Quoted + " <> " + t.quoted + "." + t.columns[i].Quoted
	}
	if len(t.Key) == 0 {
		return "''"
	}
	return "IF(CAST(CONSTRAINT_SCHEMA AS BINARY) = " + c.database + " AND CAST(TABLE_NAME AS BINARY) = " + c.name + ", " + literal.String(condition+")") + ", '')"
}

// writeGuard writes a stop for a row that others refer to: see [checker.childless].
func (w *changeWriter) writeGuard(m match) error {
	d := &w.guard
	d.text, d.deferred, m.compared = d.text[:0], true, nil
	d.write("SET @sql = CONCAT(@childless" + w.table.number + `, "`)
	start := len(d.text)
	_, err := w.conditions(d, m)
	d.escape(start)
	d.write(` LIMIT 1), @@sql_mode)"); PREPARE relay FROM @sql; EXECUTE relay;` + "\n")
	return err
}

// requireCascade is requireRow for the undoing of what ON UPDATE CASCADE did. The
// undoing of its cause has cascaded too, perhaps to other columns of the same row.
func (w *changeWriter) requireCascade(before []rows.Value) {
	w.draft.write(" SET sql_mode = IF(EXISTS (SELECT 1 FROM " + w.table.quoted)
	w.whereEqual(w.changed, before)
	w.draft.write("), @@sql_mode, @row_is_missing);")
	w.countsRows = true
}

// mayRespell reports whether an UPDATE changes a string, in a row that has a key by
// which a second statement can find it again.
func (w *changeWriter) mayRespell() bool {
	t := w.table
	return len(t.Key) > 0 && slices.ContainsFunc(w.changed, func(i int) bool { return t.columns[i].Type.IsString() })
}

// restoreSpelling is for a row that referred to a string by another spelling, as
// 'Ada' may to 'ada'. The undoing of the cause has given it that of the parent.
func (w *changeWriter) restoreSpelling(before []rows.Value) error {
	d := w.startUpdate(before)
	start := len(d.text)
	w.whereEqual(slices.Concat(w.table.Key, w.changed), before)
	d.escape(start)
	d.end()
	return w.finish(nil)
}

// whereEqual compares some columns as a foreign key does.
func (w *changeWriter) whereEqual(columns []int, row []rows.Value) {
	d, separator := &w.draft, " WHERE "
	for _, i := range columns {
		d.text, separator = w.encoder.AppendKeyMatch(append(d.text, separator...), &w.table.columns[i], row[i]), " AND "
	}
}
