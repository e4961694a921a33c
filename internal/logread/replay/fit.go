package replay

import (
	"fmt"
	"strings"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// writeFitCheck stops the script if a column has been altered so that it may not
// hold a logged value. The script's lenient sql_mode would cut that value silently.
func (t *target) writeFitCheck(sql *strings.Builder, table string) {
	names, conditions := make([]string, len(t.columns)), make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i], conditions[i] = literal.String(c.Name), holdsAll(c.Column)
		if c.Nullable {
			conditions[i] += " AND IS_NULLABLE = 'YES'"
		}
	}
	fmt.Fprintf(sql, "SET sql_mode = COALESCE((SELECT CONCAT('relay: column ', COLUMN_NAME, %s) FROM information_schema.COLUMNS "+
		"WHERE %s AND ELT(FIELD(CAST(COLUMN_NAME AS BINARY), %s), %s) = '0' LIMIT 1), @@sql_mode);\n",
		literal.String(fmt.Sprintf(" of %v may not hold the logged values; run this where it has the type that it had", t.Table.Table)),
		table, strings.Join(names, ", "), strings.Join(conditions, ", "))
}

// holdsAll returns a condition on information_schema.COLUMNS, never NULL, that
// holds for a column which takes every value of c unchanged.
func holdsAll(c *rows.Column) string {
	name := strings.ToLower(c.Type.String())
	same := fmt.Sprintf("DATA_TYPE = '%s'", name)
	switch {
	case c.Type.IsInteger():
		// The size in bytes, doubled, with one more for the bit that a sign would take.
		const size = "2 * FIELD(DATA_TYPE, 'tinyint', 'smallint', 'mediumint', 'int', '', '', '', 'bigint')"
		const unsigned = "(COLUMN_TYPE LIKE '%unsigned%')"
		if c.Unsigned {
			return fmt.Sprintf("%s + %s > %d", size, unsigned, 2*c.Size())
		}
		return fmt.Sprintf("%s >= %d AND NOT %s", size, 2*c.Size(), unsigned)
	case c.Type.IsString():
		return holdsStrings(c)
	case c.Type == rows.Decimal:
		return fmt.Sprintf("%s AND NUMERIC_SCALE >= %d AND NUMERIC_PRECISION >= NUMERIC_SCALE + %d", same, c.Scale, c.Length-uint32(c.Scale))
	case c.Type == rows.Bit:
		return fmt.Sprintf("%s AND NUMERIC_PRECISION >= %d", same, c.Length)
	case c.Type.IsTemporal() && c.Scale > 0:
		return fmt.Sprintf("%s AND DATETIME_PRECISION >= %d", same, c.Scale)
	case c.Type == rows.Geometry || c.Type == rows.TypedArray: // a misfit is an error in any mode
		return "TRUE"
	default:
		return same
	}
}

func holdsStrings(c *rows.Column) string {
	length := c.Length
	if c.Type == rows.Blob {
		length -= 3 // the server may count whole characters only
	}
	condition := fmt.Sprintf("COALESCE(CHARACTER_OCTET_LENGTH, -1) >= %d", length)
	switch set := charset.OfCollation(int(c.Collation)); {
	case set == charset.Unknown:
		return condition
	case set.IsUTF8() && set != charset.UTF8MB4:
		return condition + " AND COALESCE(CHARACTER_SET_NAME, '') LIKE 'utf8%'"
	default:
		return fmt.Sprintf("%s AND COALESCE(CHARACTER_SET_NAME, 'binary') = '%s'", condition, set)
	}
}

// writeKeyCheck stops the script if the logged key may now find several rows.
func (t *target) writeKeyCheck(sql *strings.Builder, table string) {
	names := make([]string, len(t.Key))
	for i, column := range t.Key {
		names[i] = literal.String(t.columns[column].Name)
	}
	inKey := fmt.Sprintf("FIELD(CAST(COLUMN_NAME AS BINARY), %s)", strings.Join(names, ", "))
	// A server can hide a key that it generated, and then hides its column too.
	writeStop(sql, fmt.Sprintf("EXISTS (SELECT 1 FROM information_schema.COLUMNS WHERE %s AND %s) AND NOT EXISTS "+
		"(SELECT 1 FROM information_schema.STATISTICS WHERE %[1]s AND NON_UNIQUE = 0 GROUP BY INDEX_NAME HAVING MIN(%[2]s) > 0)", table, inKey),
		"the logged key of %s is no longer unique and may find other rows; run this where the table has that key", t)
}
