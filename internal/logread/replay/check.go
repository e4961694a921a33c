package replay

import (
	"strconv"

	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// check is a set of things that the script makes sure of on the server that runs it.
type check uint16

const (
	columnsFit check = 1 << iota
	keyIsUnique
	noCascadeWasLost // by a DELETE that is undone
	noCascadeFollows // from the DELETE that undoes an INSERT
	canGuardDeletes  // which takes the place of noCascadeFollows
	noTrigger        // shifted by the operation
)

// checker writes the statements that stop a script on a server where it would not be exact.
type checker struct {
	sql []byte
	// holders remembers holdsAll, which thousands of tables ask the same of.
	holders map[columnType]string

	table *target
	// The table's names as strings, and the condition that finds it in information_schema.
	database, name, isTable string
}

func (c *checker) begin(t *target) {
	c.sql, c.table, c.database, c.name = c.sql[:0], t, literal.String(t.Database), literal.String(t.Name)
	c.isTable = "TABLE_SCHEMA = " + c.database + " AND TABLE_NAME = " + c.name
}

func (c *checker) write(parts ...string) {
	for _, part := range parts {
		c.sql = append(c.sql, part...)
	}
}

// stop writes a statement that fails if a condition holds, with the table's name between
// two parts of a message. Outside stored programs, only a bad value for a variable does that.
func (c *checker) stop(before, after string, condition ...string) {
	c.write("SET sql_mode = IF(")
	c.write(condition...)
	c.write(", ", c.message("relay: "+before, after), ", @@sql_mode);\n")
}

func (c *checker) message(before, after string) string {
	return literal.String(before + c.table.Database + "." + c.table.Name + after)
}

// names returns the names of some columns as a list of strings.
func (c *checker) names(columns []int) string {
	list := make([]byte, 0, 128)
	for k, i := range columns {
		if k > 0 {
			list = append(list, ", "...)
		}
		list = append(list, literal.String(c.table.columns[i].Name)...)
	}
	return string(list)
}

// add writes the checks that are needed and that t has not had.
func (c *checker) add(t *target, needed check, op rows.Op) []byte {
	c.begin(t)
	needed, t.checked = needed&^t.checked, t.checked|needed
	if needed&columnsFit != 0 {
		c.columnsExist()
		c.columnsFit()
	}
	if needed&keyIsUnique != 0 {
		c.keyIsUnique()
	}
	if needed&(noTrigger<<op) != 0 {
		c.stop("a trigger on ", " would repeat what the log holds already; drop it for now or add --allow-triggers",
			"EXISTS (SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ", c.database,
			" AND EVENT_OBJECT_TABLE = ", c.name, " AND EVENT_MANIPULATION = '", op.String(), "')")
	}
	if needed&noCascadeWasLost != 0 {
		c.noDeleteCascades("deletes from ", " may have cascaded to rows that the log lacks; to restore the rest add --allow-cascades")
	}
	if needed&noCascadeFollows != 0 {
		c.noDeleteCascades("deletes from ", " would cascade to any rows that refer to them by now; to accept that add --allow-cascades")
	}
	if needed&canGuardDeletes != 0 {
		c.childless()
	}
	return c.sql
}

// columnsExist also sets the masks that tell which columns are generated.
func (c *checker) columnsExist() {
	t, separator := c.table, "DO EXISTS (SELECT "
	for i := range t.columns {
		c.write(separator, t.columns[i].Quoted)
		separator = ", "
	}
	c.write(" FROM ", t.quoted, " LIMIT 0);\n")
	for n, mask := range t.masks {
		chunk := t.all[n*maskBits : min(len(t.all), (n+1)*maskBits)]
		c.write("SET ", mask, " = (SELECT ~BIT_OR(1 << FIELD(CAST(COLUMN_NAME AS BINARY), ", c.names(chunk),
			") - 1) FROM information_schema.COLUMNS WHERE ", c.isTable, " AND EXTRA RLIKE '(VIRTUAL|STORED) GENERATED');\n")
		if t.generated != nil {
			var expected uint64
			for bit, i := range chunk {
				if t.generated[i] {
					expected |= 1 << bit
				}
			}
			c.stop("", " has other generated columns than this script expects; make it again without --plain or --upstream",
				"~", mask, " <> ", strconv.FormatUint(expected, 10))
		}
	}
}

// keyIsUnique stops the script if the logged key may now find several rows.
func (c *checker) keyIsUnique() {
	inKey := "FIELD(CAST(COLUMN_NAME AS BINARY), " + c.names(c.table.Key) + ")"
	// A server can hide a key that it generated, and then hides its column too.
	c.stop("the logged key of ", " is no longer unique and may find other rows; run this where the table has that key",
		"EXISTS (SELECT 1 FROM information_schema.COLUMNS WHERE ", c.isTable, " AND ", inKey, ") AND NOT EXISTS ",
		"(SELECT 1 FROM information_schema.STATISTICS WHERE ", c.isTable, " AND NON_UNIQUE = 0 GROUP BY INDEX_NAME HAVING MIN(", inKey, ") > 0)")
}
