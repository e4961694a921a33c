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
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's only implementation of literals outside TiDB

	"github.com/mysql-relay/relay/internal/sqltext"
	"github.com/mysql-relay/relay/server/result"
)

// maxTokens bounds the depth and size of what the TiDB parser is given. The
// longest statement of a known client has about a hundred.
const maxTokens = 4096

// Parse reads one statement as a server of the given version would. It fails
// only for an empty one, one that begins with a letter outside ASCII, or a
// replication statement with a mistake in it.
func Parse(text, serverVersion string) (Statement, error) {
	r := reader{Lexer: lexer(text)}
	if strings.Contains(text, "/*!") {
		var major, minor, patch int
		_, _ = fmt.Sscanf(serverVersion, "%d.%d.%d", &major, &minor, &patch) // missing parts count as 0
		r.Version = major*10000 + minor*100 + patch
	}
	if strings.Trim(text, "; \t\r\n") == "" {
		return nil, mysql.NewDefaultError(mysql.ER_EMPTY_QUERY)
	}
	// In some character sets such a byte is a blank, and the primary would find a KILL behind it.
	if first := r.Peek(); first.Kind == sqltext.Word && first.Key[0] >= utf8.RuneSelf {
		r.expected("a keyword")
		return nil, syntaxError(r.Err)
	}
	start := r.Lexer
	statement := r.replicationStatement()
	switch {
	case statement == nil && isForPrimary(start):
		return Other{text: text, version: r.Version}, nil
	case statement == nil:
		return parseEvaluable(text, r.Version), nil
	}
	if r.SkipAll(";"); r.Peek().Kind != sqltext.EndOfText {
		r.expected("the end of the statement")
	}
	if r.Err != nil {
		return nil, syntaxError(r.Err)
	}
	return statement, nil
}

// Cut splits off the first of several statements; rest is empty after the last.
func Cut(text string) (first, rest string) {
	if !strings.Contains(text, ";") {
		return text, ""
	}
	l := lexer(text)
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

func lexer(text string) sqltext.Lexer { return sqltext.Lexer{Text: text, Charset: "utf8mb4"} }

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

func parseEvaluable(text string, version int) Statement {
	code, markers, ok := bareCode(text, version)
	if !ok {
		return Other{}
	}
	switch nodes, err := parseTiDB(code); {
	case err != nil || len(nodes) > 1:
		return Other{text: text, version: version}
	case len(nodes) == 0: // comments alone
		return Evaluable{}
	default:
		return Evaluable{node: nodes[0], markers: markers}
	}
}

// bareCode leaves the tokens alone, each at its own offset, for the TiDB parser,
// which would run comments that MySQL skips. It fails for what that must not be given.
func bareCode(text string, version int) (_ string, markers []int, ok bool) {
	l, code := lexer(text), bytes.Repeat([]byte(" "), len(text))
	l.Version = version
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
	code, _, _ := bareCode(o.text, o.version)
	nodes, err := parseTiDB(code)
	if len(nodes) > 1 {
		return fmt.Errorf("%d statements, though the client did not ask for several at once", len(nodes))
	}
	return err
}

var parsers = sync.Pool{New: func() any { return parser.New() }}

func parseTiDB(text string) (nodes []ast.StmtNode, err error) {
	// The parser panics on some literals, such as a number of 90 digits.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot read the statement: %v", cause)
		}
	}()
	p, _ := parsers.Get().(*parser.Parser)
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
