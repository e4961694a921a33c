package catalog

import (
	"fmt"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
)

// Complete gives a table that was logged without names what the server knows
// of it. The two must match.
func (t *Table) Complete(logged *rows.Table) {
	for i := range logged.Columns {
		c, now := &logged.Columns[i], &t.Columns[i]
		c.Name, c.Unsigned, c.Collation, c.Labels = now.Name, now.Unsigned, now.Collation, now.Labels
	}
	logged.Key, logged.HasNames, logged.HasSigns = t.Key, true, true
}

// Matches checks that a logged table has the shape that t has now.
func (t *Table) Matches(logged *rows.Table) error {
	if len(logged.Columns) != len(t.Columns) {
		return fmt.Errorf("%v has %d columns on the server and %d in the log", logged, len(t.Columns), len(logged.Columns))
	}
	for i := range t.Columns {
		was, now := logged.Columns[i], t.Columns[i]
		if !logged.HasSigns || !was.Type.IsInteger() {
			was.Unsigned = now.Unsigned
		}
		if !logged.HasNames {
			was.Name = now.Name
		}
		if was.Collation == 0 || !was.Type.IsString() {
			was.Collation = now.Collation
		}
		if shape(&was) != shape(&now) {
			return fmt.Errorf("column %d of %v is %s on the server and %s in the log", i+1, logged, shape(&now), shape(&was))
		}
	}
	return nil
}

// shape spells out what is compared. The old temporal formats print as the new.
func shape(c *rows.Column) string {
	text := fmt.Sprintf("%s %v(%d,%d)", c.Name, c.Type, c.Length, c.Scale)
	if c.Type.IsString() {
		text += " " + string(charset.OfCollation(int(c.Collation)))
	}
	if c.Unsigned {
		text += " UNSIGNED"
	}
	if !c.Nullable {
		text += " NOT NULL"
	}
	return text
}
