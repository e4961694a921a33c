package snapshot

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/catalog"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// table is a table that the filter keeps.
type table struct {
	objectName
	definition    definition
	source        string // its quoted name on the primary
	transactional bool
	borrowsRows   bool // from other tables, as MERGE and FEDERATED do

	*catalog.Table
	shape *filter.Shape
}

// bindAll binds tables, which are in order of their databases.
func (s *snapshot) bindAll(tables []*table) error {
	for len(tables) > 0 {
		n := 1
		for n < min(len(tables), catalog.AtOnce) && tables[n].database == tables[0].database {
			n++
		}
		if err := s.describe(tables[:n]); err != nil {
			return err
		}
		for _, t := range tables[:n] {
			if err := s.bind(t); err != nil {
				return err
			}
		}
		tables = tables[n:]
	}
	return nil
}

// describe asks the server about some tables of one database.
func (s *snapshot) describe(tables []*table) error {
	database, names := tables[0].database, make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.name
	}
	described, err := catalog.DescribeAll(s.reader, database, names)
	if err != nil {
		return err
	}
	for i, t := range tables {
		t.Table = described[i]
	}
	stored, err := s.reader.Query("SELECT TABLE_NAME, ENGINE, DATA_LENGTH FROM information_schema.TABLES WHERE " + catalog.IsAmong(database, names))
	for _, row := range stored {
		if i := slices.Index(names, row[0]); i >= 0 {
			t, engine := tables[i], row[1]
			t.transactional, t.borrowsRows = engine == "InnoDB", engine == "MRG_MYISAM" || engine == "FEDERATED"
			size, _ := strconv.ParseInt(row[2], 10, 64) // an estimate, for the progress line
			s.total += size
		}
	}
	return err
}

// bind ties the filter's rows and masks to a described table, and so finds before
// any output whether they can be enforced.
func (s *snapshot) bind(t *table) (err error) {
	if err := s.open(t); err != nil { // the catalog hides the columns that the account may not read
		return err
	}
	if s.filter.Restricts(t.database, t.name) {
		if err := s.mendLabels(t); err != nil {
			return err
		}
	}
	if t.shape, err = s.filter.Shape(&t.Table.Table); err != nil {
		return err
	}
	return t.CheckDerived(t.shape.Masks, t.shape.Omits)
}

// mendLabels reads from the rows the ENUM labels that the catalog shows with a
// '?', which may stand for an emoji that a row filter tests.
func (s *snapshot) mendLabels(t *table) error {
	for _, c := range t.Columns {
		if c.Type != rows.Enum || !slices.ContainsFunc(c.Labels, func(label string) bool { return strings.Contains(label, "?") }) {
			continue
		}
		used, err := s.reader.Query(fmt.Sprintf("SELECT DISTINCT CAST(%s AS UNSIGNED), %[1]s FROM %s", literal.Name(c.Name), t.source))
		if err != nil {
			return err
		}
		for _, row := range used {
			if i, _ := strconv.Atoi(row[0]); i > 0 && i <= len(c.Labels) {
				c.Labels[i-1] = row[1]
			}
		}
	}
	return nil
}

// writeTable writes a table's definition and its rows.
func (s *snapshot) writeTable(out *bufio.Writer, t *table) error {
	if _, err := out.WriteString(t.definition.sql); err != nil || t.borrowsRows {
		return err
	}
	err := s.hold(t)
	if err == nil {
		err = s.copyRows(out, t)
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", t.source, err)
	}
	return s.releaseTables()
}

// hold keeps DDL off a table until releaseTables, and makes sure that none has come
// since it was bound. Otherwise a secret could be read under another column's name.
func (s *snapshot) hold(t *table) error {
	if err := s.open(t); err != nil {
		return err
	}
	now, err := s.defineTable(t.objectName)
	if err == nil && now != t.definition {
		return errRedefined
	}
	return err
}

// open fails unless the account may read every column.
func (s *snapshot) open(t *table) error { return run(s.reader, "SELECT * FROM "+t.source+" LIMIT 0") }
