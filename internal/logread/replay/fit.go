package replay

import (
	"fmt"
	"strings"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
)

// columnsFit stops the script if a column has been altered so that it may not
// hold a logged value. The script's lenient sql_mode would cut that value silently.
func (c *checker) columnsFit() {
	c.write("SET sql_mode = COALESCE((SELECT CONCAT('relay: column ', COLUMN_NAME, ",
		c.message(" of ", " may not hold the logged values; run this where it has the type that it had"),
		") FROM information_schema.COLUMNS WHERE ", c.isTable, " AND ELT(FIELD(CAST(COLUMN_NAME AS BINARY), ", c.names(c.table.all), ")")
	for _, column := range c.table.columns {
		key := columnType{column.Type, column.Length, column.Scale, column.Unsigned, column.Collation}
		if c.holders[key] == "" {
			c.holders[key] = holdsAll(column.Column)
		}
		if c.write(", ", c.holders[key]); column.Nullable {
			c.write(" AND IS_NULLABLE = 'YES'")
		}
	}
	c.write(") = '0' LIMIT 1), @@sql_mode);\n")
}

// columnType is all that holdsAll depends on.
type columnType struct {
	storage   rows.Type
	length    uint32
	scale     uint8
	unsigned  bool
	collation uint16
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
