package statement

import (
	"slices"
	"strings"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/sqltext"
)

// RenameDatabases returns the text with every database name in it passed
// through rename. Strings, and so dynamic SQL, are left alone.
func (s *Statement) RenameDatabases(rename func(database string) string) (string, error) {
	if s.databaseName.End == 0 && !strings.Contains(s.source.Text, ".") {
		return s.source.Text, nil
	}
	r := renamer{parser: s.reparse(), rename: rename}
	r.part.start = r.Lexer
	for previous := ""; ; {
		t := r.nextToken()
		if t.Kind == sqltext.EndOfText {
			break
		}
		switch {
		case previous == "." && t.Kind != sqltext.Symbol:
		case t.IsName() && (t.Span == s.databaseName || r.Peek().Key == "."):
			r.qualifier(previous, t)
		default:
			r.syntax(t.Key)
		}
		previous = t.Key
	}
	if r.copied == 0 {
		return r.Text, r.Err
	}
	r.out.WriteString(r.Text[r.copied:])
	return r.out.String(), r.Err
}

// nextToken is Next, with the character set that holds at that place.
func (p *parser) nextToken() sqltext.Token {
	if p.serverWritten.End > 0 {
		p.SkipBlanks()
		if p.Charset = p.source.Charset; p.Pos >= p.serverWritten.Start && p.Pos < p.serverWritten.End {
			p.Charset = charset.UTF8MB4
		}
	}
	return p.Next()
}

type renamer struct {
	parser
	rename func(string) string
	out    strings.Builder
	copied int // how much of the text out holds

	// tableStarts has the offsets of the qualified names of tables, once they are needed.
	tableStarts map[int]bool
	part        part
}

// part is what lies between two semicolons, and so has its own aliases.
type part struct {
	start sqltext.Lexer
	// listsObjects is set in DROP, GRANT and the like, which qualify no column.
	listsObjects bool
	// bareNames has, in small letters, those that no dot follows, once they are needed.
	bareNames map[string]bool
}

func (r *renamer) syntax(key string) {
	switch key {
	case "(":
		r.SkipValues()
	case ";":
		r.part = part{start: r.Lexer}
	case "DROP", "RENAME", "GRANT", "REVOKE", "SHOW", "FLUSH":
		r.part.listsObjects = true
	case "DO", "CHECK", "AS", "WHERE":
		r.part.listsObjects = false
	}
}

// qualifier renames the name t, if it is that of a database.
func (r *renamer) qualifier(previous string, t sqltext.Token) {
	name := r.Identifier(t)
	renamed := r.rename(name)
	if renamed == name || t.Span != r.databaseName && !r.namesDatabase(previous, t, name) {
		return
	}
	quoted, err := r.Charset.Encode("`" + strings.ReplaceAll(renamed, "`", "``") + "`")
	if err != nil {
		r.Fail(err)
		return
	}
	r.out.WriteString(r.Text[r.copied:t.Start])
	r.out.WriteString(quoted)
	r.copied = t.End
}

// beforeObject holds the keywords after which a qualified name is never a column.
var beforeObject = []string{"CALL", "VIEW", "TRIGGER", "PROCEDURE", "FUNCTION", "EVENT", "EXISTS", "TRUNCATE", "TABLE", "TABLES", "AS"}

// namesDatabase tells database.table from table.column, for the name t that a
// dot follows.
func (r *renamer) namesDatabase(previous string, t sqltext.Token, name string) bool {
	ahead := r.Lexer
	ahead.Next()
	switch second := ahead.Next(); {
	case second.Key != "*" && ahead.AcceptAny(".", "("): // database.table.column, or a routine
		return true
	case r.part.listsObjects || slices.Contains(beforeObject, previous) || r.startsTable(t.Start):
		return true
	case r.Verb == "CREATE TRIGGER" && (strings.EqualFold(name, "OLD") || strings.EqualFold(name, "NEW")):
		return false
	}
	// A column can be qualified only by a table or an alias, of whatever kind,
	// that the same statement names.
	return !r.standsBare(name)
}

func (r *renamer) startsTable(offset int) bool {
	if r.tableStarts == nil {
		r.tableStarts = map[int]bool{}
		tables, _ := r.Tables() // the renamer meets the same fault
		for _, table := range slices.Concat(r.Writes, r.MayWrite, tables) {
			r.tableStarts[table.Start] = r.tableStarts[table.Start] || table.Qualified
		}
	}
	return r.tableStarts[offset]
}

func (r *renamer) standsBare(name string) bool {
	if r.part.bareNames == nil {
		r.part.bareNames = map[string]bool{}
		p := parser{r.Statement, r.part.start}
		for t := p.nextToken(); t.Kind != sqltext.EndOfText && t.Key != ";"; t = p.nextToken() {
			if t.IsName() && p.Peek().Key != "." {
				r.part.bareNames[strings.ToLower(p.Identifier(t))] = true
			}
		}
	}
	return r.part.bareNames[strings.ToLower(name)]
}
