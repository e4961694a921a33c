package statement

import (
	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/sqltext"
)

func (p *parser) statement() {
	verb := p.Next().Key
	if verb == "WITH" {
		verb = p.SkipTo("UPDATE", "DELETE")
	}
	switch verb {
	case "BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", "XA":
		p.is(Control, verb)
	case "INSERT", "REPLACE":
		p.is(Change, verb)
		p.SkipAll("LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO")
		p.writesName()
	case "LOAD":
		if p.AcceptAny("DATA", "XML") && p.SkipTo("TABLE") != "" {
			p.is(Change, "LOAD DATA")
			p.writesName()
		}
	case "UPDATE":
		p.is(Change, verb)
		p.update()
	case "DELETE":
		p.is(Change, verb)
		p.delete()
	case "SELECT", "DO":
		p.writesName()
		if p.Accept("(") {
			p.is(Call, verb)
		}
	case "CREATE", "ALTER", "DROP":
		p.definition(verb)
	case "RENAME":
		p.rename()
	case "TRUNCATE":
		p.is(Definition, verb)
		p.Accept("TABLE")
		p.writesName()
	case "ANALYZE", "OPTIMIZE", "REPAIR", "FLUSH":
		p.maintenance(verb)
	case "GRANT", "REVOKE":
		p.is(Account, verb)
		p.grant()
	case "SET":
		if p.Accept("PASSWORD") || p.Accept("DEFAULT", "ROLE") {
			p.is(Account, verb)
		}
	}
}

// definition reads the rest of a CREATE, ALTER or DROP.
func (p *parser) definition(verb string) {
	p.Verb = verb
	temporary := p.modifiers()
	object := p.Next().Key
	ifExists := p.Accept("IF", "EXISTS") || p.Accept("IF", "NOT", "EXISTS")
	switch object {
	case "TABLE", "TABLES":
		p.is(Definition, verb, "TABLE")
		p.DropsTemporary = verb == "DROP" && temporary && ifExists
		p.table(verb, temporary)
	case "VIEW":
		p.is(Definition, verb, object)
		if verb == "DROP" {
			p.writesList()
		} else {
			p.Writes = append(p.Writes, p.serverWrittenName())
		}
	case "TRIGGER", "INDEX":
		p.is(Definition, verb, object)
		if object == "TRIGGER" && verb == "DROP" {
			p.Kind = DropTrigger
		} else {
			p.SkipTo("ON")
		}
		p.writesName()
	case "PROCEDURE", "FUNCTION", "EVENT", "LIBRARY":
		p.is(Routine, verb, object)
		p.routine(verb, object)
	case "DATABASE", "SCHEMA":
		p.is(Database, verb, "DATABASE")
		p.database(verb)
	case "USER", "ROLE":
		p.is(Account, verb, object)
	case "TABLESPACE", "LOGFILE", "INSTANCE", "REFERENCE", "SERVER", "RESOURCE":
		p.is(Server, verb, object)
	}
}

// modifiers passes what stands between the verb and the kind of object.
func (p *parser) modifiers() (temporary bool) {
	for {
		switch {
		case p.Accept("TEMPORARY"):
			temporary = true
		case p.Accept("ALGORITHM", "="), p.Accept("SQL", "SECURITY"):
			p.Next()
		case p.Accept("DEFINER", "="):
			p.definer()
		case p.Accept("OR", "REPLACE"):
		case p.AcceptAny("UNIQUE", "FULLTEXT", "SPATIAL", "AGGREGATE", "UNDO", "IGNORE", "EXTERNAL",
			"MATERIALIZED", "JSON", "RELATIONAL", "DUALITY"):
		default:
			return temporary
		}
	}
}

func (p *parser) definer() {
	p.Charset = charset.UTF8MB4 // the server writes the clause
	p.Next()
	p.SkipGroup() // CURRENT_USER()
	for p.Peek().Kind == sqltext.Variable || p.Peek().Kind == sqltext.String || p.Peek().Kind == sqltext.QuotedName {
		p.Next()
	}
	p.Charset = p.source.Charset
}

func (p *parser) table(verb string, temporary bool) {
	switch {
	case verb == "DROP":
		p.writesList()
		return
	case verb == "ALTER":
		p.writesName()
		p.alterations()
	case p.source.InTransaction && !temporary:
		p.source.Charset = charset.UTF8MB4
		p.Charset = charset.UTF8MB4
		p.writesName()
	default:
		p.writesName()
		if p.fillsFromQuery() {
			p.Kind = Change
		}
	}
	p.columns = p.Writes[0].End
}

// fillsFromQuery looks for the query of a CREATE TABLE ... SELECT. Nothing
// else in a table's definition may hold these reserved words.
func (p *parser) fillsFromQuery() bool {
	for previous, t := "", p.Next(); t.Kind != sqltext.EndOfText; previous, t = t.Key, p.Next() {
		if previous != "." && (t.Key == "SELECT" || t.Key == "TABLE" || previous == "VALUES" && t.Key == "ROW") {
			return true
		}
	}
	return false
}

// alterations finds the other tables that an ALTER TABLE writes.
func (p *parser) alterations() {
	for {
		switch p.SkipTo("RENAME", "WITH") {
		case "":
			return
		case "WITH":
			if p.Accept("TABLE") {
				p.Verb = "ALTER TABLE ... EXCHANGE PARTITION"
				p.writesName()
			}
		case "RENAME":
			if !p.AcceptAny("COLUMN", "INDEX", "KEY") {
				p.Verb = "ALTER TABLE ... RENAME"
				p.AcceptAny("TO", "AS", "=")
				p.MayWrite = append(p.MayWrite, p.name())
			}
		}
	}
}

func (p *parser) routine(verb, object string) {
	name := p.name()
	if verb == "CREATE" && object == "FUNCTION" && p.Accept("RETURNS") {
		p.Kind = Server // a loadable function
		return
	}
	p.Writes = append(p.Writes, name)
	if verb == "ALTER" && object == "EVENT" && p.SkipTo("RENAME", "DO") == "RENAME" && p.Accept("TO") {
		p.MayWrite = append(p.MayWrite, p.name())
	}
}

func (p *parser) database(verb string) {
	name := Name{Database: p.source.Database}
	if verb != "ALTER" || !p.startsDatabaseOption() {
		named := p.name()
		name.Database, name.Qualified, p.databaseName = named.Object, true, named.Span
	}
	p.Writes = append(p.Writes, name)
}

// startsDatabaseOption reports whether an ALTER DATABASE leaves the name out.
func (p *parser) startsDatabaseOption() bool {
	ahead := p.Lexer
	if ahead.AcceptAny("CHARSET", "ENCRYPTION") { // not reserved, so they may be the name
		return !ahead.AcceptAny("DEFAULT", "CHARACTER", "CHAR", "COLLATE", "READ", "CHARSET", "ENCRYPTION")
	}
	return ahead.AcceptAny("DEFAULT", "CHARACTER", "CHAR", "COLLATE", "READ")
}

func (p *parser) rename() {
	switch {
	case p.Accept("USER"):
		p.is(Account, "RENAME USER")
	case p.AcceptAny("TABLE", "TABLES"):
		p.is(Definition, "RENAME TABLE")
		p.ItemSize = 2
		for more := true; more; more = p.Accept(",") {
			p.writesName()
			p.Accept("TO")
			p.writesName()
		}
	}
}

func (p *parser) maintenance(verb string) {
	p.SkipAll("NO_WRITE_TO_BINLOG", "LOCAL")
	switch {
	case p.AcceptAny("TABLE", "TABLES") && p.Peek().IsName():
		p.is(Definition, verb, "TABLE")
		p.writesList()
		p.HasSample = p.SkipTo("USING") != "" && p.Accept("DATA")
	case verb == "FLUSH":
		p.is(Server, verb)
	}
}

// grant finds the table or routine that a GRANT or REVOKE is about.
func (p *parser) grant() {
	if p.Accept("PROXY") || p.SkipTo("ON", "TO", "FROM") != "ON" {
		return
	}
	onRoutine := false
	if ahead := p.Lexer; ahead.AcceptAny("TABLE", "FUNCTION", "PROCEDURE", "LIBRARY") && ahead.Peek().IsName() {
		onRoutine = p.Next().Key != "TABLE"
	}
	if !p.Peek().IsName() {
		return // * or *.*
	}
	name := p.name()
	if p.Accept(".", "*") {
		return
	}
	if onRoutine {
		name.Object = ""
	}
	p.Writes = append(p.Writes, name)
}
