// Package statement tells what a logged SQL statement writes and reads, and
// edits the names in it.
//
// It reads tokens rather than a grammar. The text was already accepted by a
// server, so nothing needs validating; a full parser would refuse a quarter of
// real events (triggers, routines, spatial types) and gives no byte offsets to
// edit at.
package statement

import (
	"errors"
	"strings"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/sqltext"
)

// Source is a statement with the session state that its event records.
type Source struct {
	Text     string
	Database string // the default database
	Charset  charset.Charset
	SQLMode  uint64
	// UpdatedTables has bit n set if a multi-table UPDATE wrote its nth table.
	UpdatedTables uint64
	// UsedDatabases are those of the tables that it opened, if the event lists them.
	UsedDatabases []string
	// InTransaction is set between BEGIN and COMMIT. A CREATE TABLE there was
	// written by the server, in UTF-8 whatever the event says.
	InTransaction bool
}

// Kind is a class of statements that filters treat alike.
type Kind uint8

// The kinds of statement.
const (
	Unknown     Kind = iota
	Control          // SAVEPOINT, XA END and the like
	Change           // INSERT, UPDATE, DELETE, LOAD DATA, CREATE TABLE ... SELECT
	Definition       // other statements about tables and views, and CREATE TRIGGER
	DropTrigger      // which does not name its table
	Routine          // about procedures, functions, events and libraries
	Call             // SELECT db.f(): a function that wrote something
	Database         // CREATE, ALTER and DROP DATABASE
	Account          // users, roles and grants
	Server           // FLUSH, tablespaces and others that belong to no database
)

// Name is a table, view, routine or trigger; a database has no Object.
type Name struct {
	Database  string // the default database, unless Qualified
	Object    string
	Qualified bool
	sqltext.Span
}

func (n Name) String() string {
	if n.Object == "" {
		return n.Database
	}
	return n.Database + "." + n.Object
}

// Statement is what Parse found out.
type Statement struct {
	Kind Kind
	// Verb is the leading keywords. It holds no data, and so may be logged.
	Verb string
	// Writes lists what the statement writes, in the order in which MySQL
	// tries its rules. For an Account statement it is the table granted on,
	// or the database of the routine granted on.
	Writes []Name
	// MayWrite lists further tables that it writes, or may write, and that
	// MySQL's rules overlook, such as the new name in ALTER TABLE ... RENAME.
	MayWrite []Name
	// Uncertain is set if Writes rests on a bitmap that derived tables skew.
	Uncertain bool
	// ItemSize is not 0 if Writes is a list whose items stand alone, each of
	// that many names, so that Cut can remove some.
	ItemSize int
	// DropsTemporary marks DROP TEMPORARY TABLE IF EXISTS, which MySQL exempts
	// from table rules.
	DropsTemporary bool
	// HasSample marks a histogram that is given in the text.
	HasSample  bool
	WhyUnknown error

	source Source
	// scanned is the result of references, once it has been called.
	scanned struct {
		done  bool
		found []reference
		err   error
	}
	// serverWritten is where a name stands in UTF-8, whatever the charset.
	serverWritten sqltext.Span
	// databaseName is where database DDL names its database, if it does.
	databaseName sqltext.Span
	// columns is the offset after the name in CREATE TABLE and ALTER TABLE.
	columns int
}

var (
	errUnknownVerb = errors.New("the relay does not know this kind of statement")
	errNoName      = errors.New("a name is not where it should be")
)

// Parse classifies a statement. It reads little more than the head, except of
// UPDATE, DELETE and table definitions.
func Parse(source Source) *Statement {
	p := parser{Statement: &Statement{source: source}}
	p.Lexer = p.newLexer()
	p.statement()
	if p.Kind == Unknown {
		p.Fail(errUnknownVerb)
	}
	if p.Err != nil {
		return &Statement{Verb: p.Verb, WhyUnknown: p.Err, source: source}
	}
	return p.Statement
}

func (s *Statement) newLexer() sqltext.Lexer {
	return sqltext.Lexer{Text: s.source.Text, Charset: s.source.Charset, SQLMode: s.source.SQLMode}
}

// Tables lists every table that the text names, written or read.
func (s *Statement) Tables() ([]Name, error) {
	references, err := s.references()
	names := make([]Name, 0, len(references))
	for _, ref := range references {
		if !ref.derived {
			names = append(names, ref.Name)
		}
	}
	return names, err
}

// Needs lists the tables that a server must have to run the statement: those of a
// change or a view, the original of LIKE, and the parents of foreign keys. The
// body of a trigger or routine is looked at only when it runs.
func (s *Statement) Needs() ([]Name, error) {
	if s.Kind == Change || s.columns > 0 || s.serverWritten.End > 0 {
		return s.Tables()
	}
	return nil, nil
}

// String returns the statement as it was given to Parse.
func (s *Statement) String() string { return s.source.Text }

// DefaultDatabase returns that of the Source.
func (s *Statement) DefaultDatabase() string { return s.source.Database }

// UsedDatabases returns those of the Source.
func (s *Statement) UsedDatabases() []string { return s.source.UsedDatabases }

// Mentions reports whether the text holds a name, in any role, that matches.
func (s *Statement) Mentions(matches func(name string) bool) (bool, error) {
	p := s.reparse()
	for t := p.Next(); t.Kind != sqltext.EndOfText; t = p.Next() {
		if t.IsName() && matches(p.Identifier(t)) {
			return true, nil
		}
	}
	return false, p.Err
}

func (s *Statement) reparse() parser {
	return parser{Statement: s, Lexer: s.newLexer()}
}

// parser fills in a Statement.
type parser struct {
	*Statement
	sqltext.Lexer
}

// name reads object or database.object.
func (p *parser) name() Name {
	p.Accept(".") // 5.7 takes .t for t
	first := p.Next()
	if !first.IsName() {
		p.Fail(errNoName)
		return Name{}
	}
	name := Name{Database: p.source.Database, Object: p.Identifier(first), Span: first.Span}
	if p.Peek().Key == "." {
		ahead := p.Lexer
		ahead.Next()
		// After a dot, a name may be all digits.
		if second := ahead.Next(); second.IsName() || second.Kind == sqltext.Digits {
			p.Lexer = ahead
			name.Database, name.Object = name.Object, p.Identifier(second)
			name.Qualified, name.End = true, second.End
		}
	}
	return name
}

// serverWrittenName reads a name that the server put into the text itself.
func (p *parser) serverWrittenName() Name {
	p.Charset = charset.UTF8MB4
	name := p.name()
	p.Charset, p.serverWritten = p.source.Charset, name.Span
	return name
}

// is sets the Kind, and the Verb from keywords that were matched.
func (p *parser) is(kind Kind, keywords ...string) {
	p.Kind, p.Verb = kind, strings.Join(keywords, " ")
}

func (p *parser) writesName() { p.Writes = append(p.Writes, p.name()) }

func (p *parser) writesList() {
	p.ItemSize = 1
	for more := true; more; more = p.Accept(",") {
		p.writesName()
	}
}
