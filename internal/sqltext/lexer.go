// Package sqltext splits SQL into tokens as MySQL does, and matches LIKE patterns.
package sqltext

import (
	"errors"
	"slices"
	"strings"

	"github.com/mysql-relay/relay/internal/charset"
)

// The bits of sql_mode that change how text splits into tokens.
const (
	ANSIQuotes         = 1 << 2
	NoBackslashEscapes = 1 << 20
)

var errUnterminated = errors.New("a quote or comment is never closed")

// Kind is a class of tokens.
type Kind uint8

// The kinds of token.
const (
	EndOfText Kind = iota
	Word           // a keyword or an unquoted name
	QuotedName
	String
	Digits   // 1.5 is Digits, a Symbol and Digits
	Variable // @name, @@scope.name, or the @host of an account
	Symbol   // one byte of punctuation
)

// Token is a piece of the text.
type Token struct {
	Span

	Kind Kind
	// Key is a Word in upper case, or a Symbol. It is empty for the rest, so
	// that nothing quoted is ever taken for syntax.
	Key string
}

// IsName reports whether t can be the name of something.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == QuotedName }

// Span is a range of bytes in the text.
type Span struct{ Start, End int }

// Lexer reads tokens from Text, passing blanks and comments. A copy of it is
// a bookmark.
type Lexer struct {
	Text    string
	Charset charset.Charset
	SQLMode uint64
	// Version, such as 80402, makes comments of the versioned ones that are for
	// later servers. With 0 all are code, as in a logged statement.
	Version int
	// Pos is the offset just past the last token read.
	Pos int
	// Err is the first failure, after which the text seems to have ended.
	Err error

	// inVersioned is set inside /*!NNNNN ... */. A server logs those that it
	// skipped as plain comments, so the ones that remain are code.
	inVersioned bool
	ahead       lookAhead
}

// lookAhead is what Peek last found, so that a token is read once however
// often it is tried.
type lookAhead struct {
	token       Token
	from        int // Pos plus 1, so that the zero value is for no place
	charset     charset.Charset
	inVersioned bool // after the token
}

func (l *Lexer) hasPeeked() bool { return l.ahead.from == l.Pos+1 && l.ahead.charset == l.Charset }

// Next consumes a token.
func (l *Lexer) Next() Token {
	if l.hasPeeked() {
		l.Pos, l.inVersioned = l.ahead.token.End, l.ahead.inVersioned
		return l.ahead.token
	}
	l.SkipBlanks()
	start := l.Pos
	if start >= len(l.Text) {
		if l.inVersioned {
			l.Fail(errUnterminated)
		}
		return Token{Span: Span{l.Pos, l.Pos}}
	}
	t := Token{Kind: Digits}
	switch c := l.Text[start]; {
	case c == '`' || c == '"' && l.SQLMode&ANSIQuotes != 0:
		t.Kind = QuotedName
		l.skipQuoted(false)
	case c == '\'' || c == '"':
		t.Kind = String
		l.skipQuoted(l.SQLMode&NoBackslashEscapes == 0)
	case c == '@':
		t.Kind = Variable
		l.skipVariable()
	case byteClasses[c] != 0:
		if seen := l.skipWord(); seen != digit {
			t.Kind, t.Key = Word, keyOf(l.Text[start:l.Pos], seen)
		}
	default:
		l.Pos++
		t.Kind, t.Key = Symbol, l.Text[start:l.Pos]
	}
	t.Span = Span{start, l.Pos}
	return t
}

// Peek returns the next token without consuming it.
func (l *Lexer) Peek() Token {
	if l.hasPeeked() {
		return l.ahead.token
	}
	pos, inVersioned, err := l.Pos, l.inVersioned, l.Err
	t := l.Next()
	if l.Err == nil {
		l.ahead = lookAhead{t, pos + 1, l.Charset, l.inVersioned}
	}
	l.Pos, l.inVersioned, l.Err = pos, inVersioned, err
	return t
}

// Accept consumes the given run of keywords or symbols, or nothing.
func (l *Lexer) Accept(keys ...string) bool {
	if len(keys) > 0 && l.Peek().Key != keys[0] {
		return false
	}
	start := *l
	for _, key := range keys {
		if l.Next().Key != key {
			*l = start
			return false
		}
	}
	return true
}

// AcceptAny consumes one of the given keywords, if it comes next.
func (l *Lexer) AcceptAny(keys ...string) bool {
	found := slices.Contains(keys, l.Peek().Key)
	if found {
		l.Next()
	}
	return found
}

// SkipAll consumes the given keywords for as long as they come.
func (l *Lexer) SkipAll(keys ...string) {
	for more := true; more; {
		more = l.AcceptAny(keys...)
	}
}

// SkipGroup consumes a parenthesised group, if one comes next.
func (l *Lexer) SkipGroup() {
	if l.Accept("(") {
		l.SkipTo(")")
	}
}

// SkipTo consumes tokens up to and including the first of keys that stands
// outside parentheses, and returns it; at the end of the text it returns "".
func (l *Lexer) SkipTo(keys ...string) string {
	for depth, afterDot := 0, false; ; {
		t := l.Next()
		if t.Kind == EndOfText {
			return ""
		}
		for _, key := range keys {
			if depth == 0 && t.Key == key && (!afterDot || t.Kind == Symbol) {
				return key
			}
		}
		afterDot = t.Key == "."
		switch t.Key {
		case "(":
			depth++
		case ")":
			depth--
		}
	}
}

// Identifier returns the name that t spells, in UTF-8.
func (l *Lexer) Identifier(t Token) string {
	name, err := l.Charset.Decode(l.Text[t.Start:t.End])
	if err != nil {
		l.Fail(err)
		return ""
	}
	if t.Kind == QuotedName && len(name) >= 2 {
		quote := name[:1]
		name = strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote)
	}
	return name
}

// StringValue returns what the String t spells, in the text's character set.
func (l *Lexer) StringValue(t Token) string {
	var value strings.Builder
	quote := l.Text[t.Start]
	for i := t.Start + 1; i < t.End-1; i++ {
		switch c := l.Text[i]; {
		case l.Charset.HidesASCII(l.Text[i:]):
			value.WriteByte(c)
			i++
		case c == quote:
			i++
		case c == '\\' && l.SQLMode&NoBackslashEscapes == 0:
			i++
			if escape := strings.IndexByte("0bnrtZ", l.Text[i]); escape >= 0 {
				value.WriteByte("\x00\b\n\r\t\x1a"[escape])
				continue
			}
			if l.Text[i] == '%' || l.Text[i] == '_' { // left for LIKE to see
				value.WriteByte(c)
			}
		}
		value.WriteByte(l.Text[i])
	}
	return value.String()
}

// Fail records the first error and ends the text.
func (l *Lexer) Fail(err error) {
	if l.Err == nil {
		l.Err = err
	}
	l.Pos, l.inVersioned = len(l.Text), false
}
