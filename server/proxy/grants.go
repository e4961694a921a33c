package proxy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/sqltext"
)

var (
	// harmlessGlobals are the global privileges that show nothing of any table.
	// A snapshot needs them, to lock and to read its coordinate.
	harmlessGlobals = []string{"USAGE", "RELOAD", "FLUSH_TABLES", "REPLICATION CLIENT"}
	// systemDatabases hold statements, statistics and grants that concern every other.
	systemDatabases = []string{"mysql", "performance_schema", "sys"}
)

// grant is one line of SHOW GRANTS.
type grant struct {
	privileges      []string
	database, table string // empty for *
	routine         bool
}

func (g grant) equal(h grant) bool {
	return g.database == h.database && g.table == h.table && g.routine == h.routine && slices.Equal(g.privileges, h.privileges)
}

// readGrants includes the grants of every role, since a client could turn any of them on.
func readGrants(query Query) ([]grant, error) {
	var roles []string
	var grants []grant
	read := func(statement string) error {
		rows, err := query(statement)
		for _, row := range rows {
			if g, named := parseGrant(row[0]); named != "" {
				roles = append(roles, named)
			} else {
				grants = append(grants, g)
			}
		}
		return err
	}
	err := read("SHOW GRANTS")
	if err == nil && len(roles) > 0 {
		err = read("SHOW GRANTS FOR CURRENT_USER() USING " + strings.Join(roles, ","))
	}
	if err == nil && len(grants) == 0 {
		err = errors.New("SHOW GRANTS lists nothing")
	}
	return grants, err
}

// parseGrant returns a grant, or else the text of a list of roles. What it does
// not understand comes out as a global privilege, which is refused.
func parseGrant(line string) (g grant, roles string) {
	l := sqltext.Lexer{Text: line, Charset: "utf8mb4"}
	if l.Accept("REVOKE") { // only narrows a global grant, which is judged as it stands
		return grant{}, ""
	}
	l.Accept("GRANT")
	start, words := l.Pos, []string(nil)
	for {
		l.SkipGroup() // a list of columns
		t := l.Next()
		switch {
		case t.Kind == sqltext.EndOfText:
			return grant{privileges: []string{"an unknown privilege"}}, ""
		case t.Key == "TO":
			return grant{}, line[start:t.Start]
		case t.Key != "," && t.Key != "ON":
			words = append(words, t.Key)
			continue
		}
		if g.privileges, words = append(g.privileges, strings.Join(words, " ")), nil; t.Key == "ON" {
			break
		}
	}
	g.routine = l.AcceptAny("PROCEDURE", "FUNCTION", "LIBRARY")
	if database := l.Next(); database.IsName() && l.Accept(".") {
		if g.database = l.Identifier(database); !l.Accept("*") {
			g.table = l.Identifier(l.Next())
		}
	}
	return g, ""
}

// pastFilter says how the grant reaches past f, if it does.
func (g grant) pastFilter(f *filter.Filter) string {
	what := strings.Join(g.privileges, ", ")
	switch database, anyEnding := unescape(g.database); {
	case g.database == "":
		if i := slices.IndexFunc(g.privileges, func(p string) bool { return !slices.Contains(harmlessGlobals, p) }); i >= 0 {
			return fmt.Sprintf("it has %s on *.*; there it may have only %s", g.privileges[i], strings.Join(harmlessGlobals[1:], ", "))
		}
	case slices.ContainsFunc(systemDatabases, func(name string) bool { return sqltext.Like(strings.ToLower(g.database), name) }):
		return fmt.Sprintf("it has %s in the system database %s; revoke that", what, g.database)
	case g.routine: // judged by checkDefiners
	case g.table != "" && !sentInFull(f, g.database, g.table):
		return fmt.Sprintf("it has %s on %s.%s, which the filter excludes, masks or thins out; revoke that", what, g.database, g.table)
	case g.table == "" && (anyEnding || !f.KeepsWholeDatabase(database)):
		return fmt.Sprintf("it has %s on %s.*, not all of which the filter keeps in full; grant the kept tables one by one", what, g.database)
	}
	return ""
}

// unescape reads the database of a grant, which is a LIKE pattern. An unescaped
// _ is nearly always meant as itself; the survey finds what else it matches.
func unescape(pattern string) (name string, hasPercent bool) {
	name = strings.NewReplacer(`\\`, `\`, `\_`, "_", `\%`, "%").Replace(pattern)
	return name, strings.Contains(strings.NewReplacer(`\\`, "", `\%`, "").Replace(pattern), "%")
}

func sentInFull(f *filter.Filter, database, table string) bool {
	return f.KeepsTable(database, table) && !f.Restricts(database, table)
}
