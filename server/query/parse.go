package query

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	tidb "github.com/pingcap/tidb/pkg/parser/mysql"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's only implementation of literals outside TiDB

	"github.com/mysql-relay/relay/internal/sqltext"
	"github.com/mysql-relay/relay/server/result"
)

// maxTokens bounds the depth and size of what the TiDB parser is given. The
// longest statement of a known client has about a hundred.
const maxTokens = 4096

// Parse reads one statement as the primary would. It fails
// only for an empty one, one whose first words are unclear, or a replication
// statement with a mistake in it.
func Parse(text string, d Dialect) (Statement, error) {
	r := reader{Lexer: d.lexer(text), dialect: d}
	if strings.Trim(text, "; \t\r\n") == "" {
		return nil, mysql.NewDefaultError(mysql.ER_EMPTY_QUERY)
	}
	if err := r.checkOpening(); err != nil {
		return nil, syntaxError(err)
	}
	start := r.Lexer
	statement := r.replicationStatement()
	switch {
	case statement == nil && isForPrimary(start):
		return Other{text: text, dialect: d}, nil
	case statement == nil:
		return parseEvaluable(text, d), nil
	}
	if r.SkipAll(";"); r.Peek().Kind != sqltext.EndOfText {
		r.expected("the end of the statement")
	}
	if r.Err != nil {
		return nil, syntaxError(r.Err)
	}
	return statement, nil
}

// undecidedWords are those after which a statement may still be the relay's or the primary's.
var undecidedWords = []string{"START", "STOP", "SHOW", "BINARY", "LOG", "MASTER", "BINLOG", "RELAYLOG", "REPLICA", "SLAVE", "FULL"}

// checkOpening requires plain keywords for as long as they decide where the
// statement goes. In some character sets a byte outside ASCII is a blank, or
// opens a comment after "--", and the primary would find a KILL around it.
func (r reader) checkOpening() error {
	for {
		t := r.Peek()
		if t.Kind == sqltext.EndOfText || t.Key == "(" || t.Key == ";" {
			return nil
		}
		if t.Kind != sqltext.Word || !isASCII(t.Key) {
			r.expected("a keyword")
			return r.Err
		}
		if !r.AcceptAny(undecidedWords...) {
			return nil
		}
	}
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c >= utf8.RuneSelf })
}

// Cut splits off the first of several statements; rest is empty after the last.
func Cut(text string, d Dialect) (first, rest string) {
	if !strings.Contains(text, ";") {
		return text, ""
	}
	l := d.lexer(text)
	// A routine's body holds semicolons of its own, so it is never split.
	if l.AcceptAny("CREATE", "ALTER") && l.AcceptAny("DEFINER", "PROCEDURE", "FUNCTION", "TRIGGER", "EVENT") || l.SkipTo(";") == "" {
		return text, ""
	}
	first, rest = text[:l.Pos-1], text[l.Pos:]
	if l.SkipAll(";"); l.Next().Kind == sqltext.EndOfText && l.Err == nil {
		rest = ""
	}
	return first, rest
}

// MayHoldSecret reports whether text is unfit for others to see.
func MayHoldSecret(text string) bool {
	upper := strings.ToUpper(text)
	return strings.Contains(upper, "PASSWORD") || strings.Contains(upper, "IDENTIFIED")
}

// evaluableStarts are the words with which a statement that the relay evaluates can begin.
var evaluableStarts = []string{"SELECT", "SET", "SHOW", "USE", "BEGIN", "START", "COMMIT", "ROLLBACK", "(", ";"}

// isForPrimary tells most of what is passed on by its first words, which spares it the parser.
func isForPrimary(l sqltext.Lexer) bool {
	first := l.Next()
	if first.Key == "SELECT" {
		return l.SkipTo("FROM") != "" && l.Peek().Key != "DUAL"
	}
	return first.Kind != sqltext.EndOfText && !slices.Contains(evaluableStarts, first.Key)
}

func parseEvaluable(text string, d Dialect) Statement {
	code, markers, ok := bareCode(text, d)
	if !ok {
		return Other{}
	}
	switch nodes, err := parseTiDB(code, d); {
	case err != nil || len(nodes) > 1:
		return Other{text: text, dialect: d}
	case len(nodes) == 0: // comments alone
		return Evaluable{}
	default:
		return Evaluable{node: nodes[0], markers: markers}
	}
}

// bareCode leaves the tokens alone, each at its own offset, for the TiDB parser,
// which would run comments that MySQL skips. It fails for what that must not be given.
func bareCode(text string, d Dialect) (_ string, markers []int, ok bool) {
	l, code := d.lexer(text), bytes.Repeat([]byte(" "), len(text))
	for count, t := 0, l.Next(); t.Kind != sqltext.EndOfText; count, t = count+1, l.Next() {
		copy(code[t.Start:], text[t.Start:t.End])
		switch {
		case count == maxTokens, strings.HasPrefix(text[t.Start:], "--"): // two signs, which that parser may take for a comment
			return "", nil, false
		case t.Key == "?":
			markers = append(markers, t.Start)
		}
	}
	return string(code), markers, true
}

// SyntaxError says why the text is not one statement that the relay's parser knows, if it can tell.
func (o Other) SyntaxError() error {
	code, _, _ := bareCode(o.text, o.dialect)
	nodes, err := parseTiDB(code, o.dialect)
	if len(nodes) > 1 {
		return fmt.Errorf("%d statements, though the client did not ask for several at once", len(nodes))
	}
	return err
}

var parsers = sync.Pool{New: func() any { return parser.New() }}

func parseTiDB(text string, d Dialect) (nodes []ast.StmtNode, err error) {
	// The parser panics on some literals, such as a number of 90 digits.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot read the statement: %v", cause)
		}
	}()
	p, _ := parsers.Get().(*parser.Parser)
	p.SetSQLMode(tidb.SQLMode(d.sqlMode()))
	nodes, _, err = p.ParseSQL(text)
	nodes = append([]ast.StmtNode(nil), nodes...) // the parser reuses its slice
	parsers.Put(p)
	return nodes, err
}

func syntaxError(cause error) error {
	if known := result.AsMySQL(cause); known.Code != mysql.ER_UNKNOWN_ERROR {
		return known
	}
	return result.Errorf(mysql.ER_PARSE_ERROR, "You have an error in your SQL syntax: %.300v", cause)
}
