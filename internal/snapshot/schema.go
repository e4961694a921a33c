package snapshot

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mysql-relay/relay/filter/statement"
	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows/literal"
	"github.com/mysql-relay/relay/internal/sqltext"
)

// definition is the SQL that creates one object on the replica.
type definition struct{ name, sql, whyLeftOut string }

// schema is the definitions of all that the filter keeps, in the order of loading.
type schema struct {
	databases []definition
	tables    []*table
	programs  []definition // routines, views, triggers and events
}

func (c *schema) all() []definition {
	all := slices.Concat(c.databases, c.programs)
	for _, t := range c.tables {
		all = append(all, t.definition)
	}
	return all
}

type objectName struct{ database, name string }

func (n objectName) quoted() string { return literal.Name(n.database, n.name) }

// list queries information_schema. Each row starts with a database, and those of
// the server's own are left out.
func (s *snapshot) list(columns, view, order string) ([][]string, error) {
	database, _, _ := strings.Cut(columns, ",")
	return s.reader.Query(fmt.Sprintf("SELECT %s FROM information_schema.%s WHERE %s NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') ORDER BY %s",
		columns, view, database, order))
}

func (s *snapshot) readSchema() (c schema, err error) {
	tables, err := s.list("TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE", "TABLES", "1, 2")
	if err != nil {
		return c, err
	}
	stored := slices.DeleteFunc(slices.Clone(tables), func(row []string) bool { return row[2] == "VIEW" })
	if unmatched := s.filter.Unmatched(stored); unmatched != nil {
		return c, fmt.Errorf("the account sees no table that matches %s; mend the name, or remove the rule until there is one; %s",
			strings.Join(unmatched, ", "), grantAdvice)
	}
	var views []objectName
	excluded, inUse := map[objectName]bool{}, map[string]bool{}
	for _, row := range tables {
		name := objectName{row[0], row[1]}
		if excluded[name] = !s.filter.KeepsTable(name.database, name.name); excluded[name] {
			continue
		}
		if inUse[name.database] = true; row[2] == "VIEW" {
			views = append(views, name)
			continue
		}
		t := &table{objectName: name, source: name.quoted()}
		if t.definition, err = s.defineTable(name); err != nil {
			return c, err
		}
		if err := s.releaseTables(); err != nil {
			return c, err
		}
		c.tables = append(c.tables, t)
	}

	databases, err := s.list("SCHEMA_NAME, DEFAULT_COLLATION_NAME", "SCHEMATA", "1")
	for _, row := range databases {
		if inUse[row[0]] || s.filter.KeepsDatabase(row[0]) {
			sql := fmt.Sprintf("CREATE DATABASE IF NOT EXISTS %s COLLATE %s;\n", literal.Name(s.filter.Rename(row[0])), literal.Name(row[1]))
			c.databases = append(c.databases, definition{name: row[0], sql: sql})
		}
	}
	if err == nil && len(c.databases) == 0 {
		err = fmt.Errorf("the account sees no database that filter %s keeps; %s", s.filter.Name(), grantAdvice)
	}
	if err == nil {
		c.programs, err = s.readPrograms(views, excluded)
	}
	return c, err
}

// nextID is left out: it moves with every insert, and counts rows that are hidden.
var nextID = regexp.MustCompile(`(\n\) .*?) AUTO_INCREMENT=\d+`)

func (s *snapshot) defineTable(name objectName) (definition, error) {
	shown, err := s.show("TABLE", name, 2)
	if err != nil {
		return definition{}, err
	}
	sql, err := s.inDatabase(parse(name.database, nextID.ReplaceAllString(shown[1], "$1"), ""), name.database)
	return definition{name: name.quoted(), sql: sql}, err
}

func (s *snapshot) show(kind string, name objectName, columns int) ([]string, error) {
	shown, err := s.reader.Query("SHOW CREATE " + kind + " " + name.quoted())
	if err == nil && (len(shown) == 0 || len(shown[0]) < columns) {
		err = errors.New("the server gave no definition of " + name.quoted())
	}
	if err != nil {
		return nil, err
	}
	return shown[0], nil
}

func (s *snapshot) showAndRelease(kind string, name objectName, columns int) ([]string, error) {
	shown, err := s.show(kind, name, columns)
	if err != nil {
		return nil, err
	}
	return shown, s.releaseTables()
}

func parse(database, text, sqlMode string) *statement.Statement {
	source := statement.Source{Text: text, Database: database, Charset: charset.UTF8MB4}
	if strings.Contains(sqlMode, "ANSI_QUOTES") {
		source.SQLMode |= sqltext.ANSIQuotes
	}
	if strings.Contains(sqlMode, "NO_BACKSLASH_ESCAPES") {
		source.SQLMode |= sqltext.NoBackslashEscapes
	}
	return statement.Parse(source)
}

// inDatabase returns a statement to be run in its database, after rewrite_db.
func (s *snapshot) inDatabase(st *statement.Statement, database string) (string, error) {
	text, err := st.RenameDatabases(s.filter.Rename)
	if err != nil {
		return "", fmt.Errorf("a definition in database %s cannot be read: %w", database, err)
	}
	return string(literal.AppendStatement(literal.AppendUse([]byte("\n"), s.filter.Rename(database)), []byte(text))), nil
}
