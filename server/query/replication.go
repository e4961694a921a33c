package query

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/mysql-relay/relay/internal/sqltext"
	"github.com/mysql-relay/relay/server/result"
)

const erNoSuchChannel = 3074

// reader parses the replication statements, in old and new spellings. After a
// mistake the text seems to have ended, and Err says why.
type reader struct {
	sqltext.Lexer
	dialect Dialect
}

// replicationStatement returns nil if the text is another kind of statement.
func (r *reader) replicationStatement() Statement {
	switch first := r.Next().Key; first {
	case "SHOW":
		return r.show()
	case "SET":
		return r.setNames()
	case "KILL":
		queryOnly := !r.Accept("CONNECTION") && r.Accept("QUERY")
		return Kill{QueryOnly: queryOnly, ID: r.expression()}
	case "PURGE":
		return r.purge()
	case "START", "STOP":
		if r.AcceptAny("REPLICA", "SLAVE") {
			return r.setReplica(first == "START")
		}
		if r.Accept("GROUP_REPLICATION") {
			return r.refuse(first + " GROUP_REPLICATION")
		}
	case "CHANGE":
		if r.Accept("MASTER", "TO") || r.Accept("REPLICATION", "SOURCE", "TO") {
			return r.changeSource()
		}
		return r.refuse("this CHANGE statement")
	case "RESET":
		if r.Accept("REPLICA", "ALL") || r.Accept("SLAVE", "ALL") {
			r.channel()
			return ResetReplica{}
		}
		return r.refuse("this RESET statement")
	case "SHUTDOWN", "RESTART", "CLONE":
		return r.refuse(first)
	case "PREPARE":
		return r.prepare()
	}
	return nil
}

func (r *reader) prepare() Statement {
	t := r.Peek()
	name := r.Text[t.Start:t.End]
	if !t.IsName() || !isASCII(name) || name[0] == '"' { // the relay may not know the primary's ANSI_QUOTES
		r.expected("a name in ASCII, bare or in backticks,")
	}
	r.Next()
	r.expect("FROM")
	first := r.Peek()
	if first.Kind != sqltext.String && first.Kind != sqltext.Variable {
		r.expected("text in quotes or a user variable")
	}
	last := r.Next()
	if r.Text[first.Start:first.End] == "@" { // its name is in quotes
		last = r.Next()
	}
	return Prepare{Name: name, Source: r.Text[first.Start:last.End]}
}

// setNames reads a lone SET NAMES. The TiDB parser knows only a few character
// sets, and a replica names its own each time that it reconnects.
func (r *reader) setNames() Statement {
	name := func() ast.ValueExpr {
		switch t := r.Next(); {
		case t.Kind == sqltext.String:
			return ast.NewValueExpr(strings.ToLower(r.StringValue(t)), "", "")
		case t.IsName() && t.Key != "DEFAULT":
			return ast.NewValueExpr(strings.ToLower(r.Identifier(t)), "", "")
		}
		return nil
	}
	if !r.Accept("NAMES") {
		return nil
	}
	assignment := &ast.VariableAssignment{Name: ast.SetNames}
	set := name()
	if assignment.Value = set; r.Accept("COLLATE") {
		assignment.ExtendValue = name()
	}
	if set == nil || r.Peek().Key == "," {
		return nil
	}
	return Evaluable{node: &ast.SetStmt{Variables: []*ast.VariableAssignment{assignment}}}
}

func (r *reader) show() Statement {
	switch {
	case r.Accept("BINARY", "LOGS"), r.Accept("MASTER", "LOGS"):
		return ShowLogs{}
	case r.Accept("BINARY", "LOG", "STATUS"), r.Accept("MASTER", "STATUS"):
		return ShowLogStatus{}
	case r.Accept("BINLOG", "EVENTS"), r.Accept("RELAYLOG", "EVENTS"):
		return r.showEvents()
	case r.Accept("REPLICAS"):
		return ShowReplicas{}
	case r.Accept("SLAVE", "HOSTS"):
		return ShowReplicas{Legacy: true}
	case r.Accept("REPLICA", "STATUS"):
		r.channel()
		return ShowReplicaStatus{}
	case r.Accept("SLAVE", "STATUS"):
		r.channel()
		return ShowReplicaStatus{Legacy: true}
	case r.Accept("PROCESSLIST"):
		return ShowProcesses{}
	case r.Accept("FULL", "PROCESSLIST"):
		return ShowProcesses{Full: true}
	}
	countOnly := r.Accept("COUNT", "(", "*", ")")
	switch errorsOnly := r.Accept("ERRORS"); {
	case !errorsOnly && !r.Accept("WARNINGS"):
		return nil
	case countOnly:
		return ShowDiagnostics{ErrorsOnly: errorsOnly, CountOnly: true}
	default:
		return ShowDiagnostics{ErrorsOnly: errorsOnly, Page: r.page()}
	}
}

func (r *reader) page() Page {
	if !r.Accept("LIMIT") {
		return Page{Limit: math.MaxUint64}
	}
	page := Page{Limit: r.number()}
	if r.Accept(",") {
		page.Skip, page.Limit = page.Limit, r.number()
	} else if r.Accept("OFFSET") {
		page.Skip = r.number()
	}
	return page
}

func (r *reader) showEvents() Statement {
	var show ShowEvents
	if r.Accept("IN") {
		show.File = r.text()
	}
	if r.Accept("FROM") {
		show.From = r.number()
	}
	if show.Page = r.page(); show.Page == (Page{}) { // MySQL takes LIMIT 0 for no limit here
		show.Limit = math.MaxUint64
	}
	r.channel()
	return show
}

func (r *reader) purge() Statement {
	if !r.Accept("MASTER") {
		r.expect("BINARY")
	}
	if r.expect("LOGS"); r.Accept("BEFORE") {
		return PurgeBefore{Time: r.expression()}
	}
	r.expect("TO")
	return PurgeTo{File: r.text()}
}

func (r *reader) setReplica(running bool) Statement {
	var receiver, applier bool
	for more := true; more; more = r.Accept(",") {
		if r.AcceptAny("IO_THREAD", "RELAY_THREAD") {
			receiver = true
		} else if r.Accept("SQL_THREAD") {
			applier = true
		}
	}
	if next := r.Peek().Key; next == "UNTIL" || next == "USER" || next == "PASSWORD" {
		return r.refuse("START REPLICA with " + next)
	}
	r.channel()
	return SetReplica{Running: running, ApplierOnly: applier && !receiver}
}

func (r *reader) changeSource() Statement {
	var change ChangeSource
	for more := true; more; more = r.Accept(",") {
		if r.Peek().Kind != sqltext.Word {
			r.expected("an option such as SOURCE_HOST")
		}
		option := Option{Name: strings.Replace(r.Next().Key, "MASTER", "SOURCE", 1)}
		r.expect("=")
		if r.Peek().Kind == sqltext.Digits {
			option.Value = strconv.FormatUint(r.number(), 10)
			if r.Accept(".") {
				option.Value += "." + strconv.FormatUint(r.number(), 10)
			}
		} else {
			option.Value = r.text()
		}
		change.Options = append(change.Options, option)
	}
	r.channel()
	return change
}

// channel accepts FOR CHANNEL with the default one, which is all that the relay has.
func (r *reader) channel() {
	if !r.Accept("FOR", "CHANNEL") {
		return
	}
	if name := r.text(); name != "" {
		r.Fail(result.Errorf(erNoSuchChannel, "Replica channel '%.64s' does not exist.", name))
	}
}

func (r *reader) refuse(what string) Statement {
	r.rest()
	return Refused{What: what}
}

// rest consumes and returns the text up to the end of the statement.
func (r *reader) rest() string {
	start, end := r.Peek().Start, r.Peek().Start
	for t := r.Peek(); t.Kind != sqltext.EndOfText && t.Key != ";"; t = r.Peek() {
		end = r.Next().End
	}
	return r.Text[start:end]
}

func (r *reader) expression() Expression {
	if statement, ok := parseEvaluable("DO "+r.rest(), r.dialect).(Evaluable); ok {
		if do, ok := statement.node.(*ast.DoStmt); ok && len(do.Exprs) == 1 {
			return Expression{do.Exprs[0], statement.markers}
		}
	}
	r.Fail(mysql.NewError(mysql.ER_PARSE_ERROR, "You have an error in your SQL syntax: the statement must end with one value"))
	return Expression{}
}

func (r *reader) text() string {
	if r.Peek().Kind != sqltext.String {
		r.expected("text in quotes")
		return ""
	}
	return r.StringValue(r.Next())
}

func (r *reader) number() uint64 {
	t := r.Peek()
	n, err := strconv.ParseUint(r.Text[t.Start:t.End], 10, 64)
	if err != nil {
		r.expected("a number")
	}
	r.Next()
	return n
}

func (r *reader) expect(key string) {
	if !r.Accept(key) {
		r.expected(key)
	}
}

func (r *reader) expected(what string) {
	r.Fail(fmt.Errorf("expected %s near '%.80s'", what, r.Text[r.Peek().Start:]))
}
