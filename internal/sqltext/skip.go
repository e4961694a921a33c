package sqltext

import (
	"strconv"
	"strings"
)

// SkipBlanks moves Pos to the start of the next token.
func (l *Lexer) SkipBlanks() {
	for l.Pos < len(l.Text) {
		rest := l.Text[l.Pos:]
		switch c := rest[0]; {
		case c > '/' && c != 0xA0:
			return
		case c <= ' ' || c == 0xA0 && l.Charset == "latin1":
			l.Pos++
		case c == '/' && strings.HasPrefix(rest, "/*!") && l.runs(rest[len("/*!"):]):
			l.inVersioned = true
			l.Pos += len("/*!") + versionLength(rest[len("/*!"):])
		case c == '*' && l.inVersioned && strings.HasPrefix(rest, "*/"):
			l.inVersioned = false
			l.Pos += len("*/")
		case c != '#' && c != '-' && c != '/' || !l.skipComment():
			return
		}
	}
}

// skipComment passes a comment, if one starts at Pos.
func (l *Lexer) skipComment() bool {
	switch rest := l.Text[l.Pos:]; {
	case rest[0] == '#' || strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' ' || rest[2] == 0x7F):
		line, _, _ := strings.Cut(rest, "\n")
		l.Pos += len(line)
	case strings.HasPrefix(rest, "/*"):
		length := commentLength(rest)
		if l.Pos += length; length == 0 {
			l.Fail(errUnterminated)
		}
	default:
		return false
	}
	return true
}

// commentLength measures the comment that text begins with; 0 if it is never
// closed. A versioned one that is skipped may hold one level of plain ones.
func commentLength(text string) int {
	mayNest := strings.HasPrefix(text, "/*!")
	for at := len("/*"); ; {
		end := strings.Index(text[at:], "*/")
		if end < 0 {
			return 0
		}
		inner := -1
		if mayNest {
			inner = strings.Index(text[at:at+end+1], "/*")
		}
		if inner < 0 {
			return at + end + len("*/")
		}
		at += inner + len("/*")
		if end = strings.Index(text[at:], "*/"); end < 0 {
			return 0
		}
		at += end + len("*/")
	}
}

// runs reports whether a versioned comment with this content is code.
func (l *Lexer) runs(content string) bool {
	needs, _ := strconv.Atoi(content[:versionLength(content)]) // without a number, 0
	return l.Version == 0 || needs <= l.Version
}

// versionLength measures the number that opens a versioned comment: five
// digits, or six before a blank.
func versionLength(text string) int {
	digits := len(text) - len(strings.TrimLeft(text, "0123456789"))
	switch {
	case digits == 6 && len(text) > 6 && text[6] <= ' ':
		return 6
	case digits >= 5:
		return 5
	}
	return 0
}

func (l *Lexer) skipQuoted(backslashEscapes bool) {
	text, quote := l.Text, l.Text[l.Pos]
	mayHide := !l.Charset.IsUTF8() && l.Charset.MaxBytes() > 1
	for i := l.Pos + 1; i < len(text); i++ {
		if !mayHide && i-l.Pos > shortQuote {
			i = nextQuote(text, i, quote, backslashEscapes)
			if i == len(text) {
				break
			}
		}
		switch c := text[i]; {
		case c == '\\' && backslashEscapes, mayHide && l.Charset.HidesASCII(text[i:]):
			i++
		case c == quote:
			if i++; i == len(text) || text[i] != quote {
				l.Pos = i
				return
			}
		}
	}
	l.Fail(errUnterminated)
}

// shortQuote is how many bytes are read one by one, before a search is worth its call.
const shortQuote = 4

// nextQuote finds the next quote, or the backslash that escapes it.
func nextQuote(text string, from int, quote byte, backslashEscapes bool) int {
	i := strings.IndexByte(text[from:], quote)
	if i < 0 {
		return len(text)
	}
	backslashes := 0
	for backslashEscapes && backslashes < i && text[from+i-1-backslashes] == '\\' {
		backslashes++
	}
	return from + i - backslashes%2
}

func (l *Lexer) skipVariable() {
	for l.Pos++; l.Pos < len(l.Text); {
		switch c := l.Text[l.Pos]; {
		case c == '@' || c == '.':
			l.Pos++
		case byteClasses[c] != 0:
			l.skipWord()
		case c == '`':
			l.skipQuoted(false)
		default:
			return
		}
	}
}

// skipWord passes a word, and returns the classes of its bytes.
func (l *Lexer) skipWord() (seen byteClass) {
	text, i := l.Text, l.Pos
	for ; i < len(text) && byteClasses[text[i]] != 0; i++ {
		if c := text[i]; c > 0x80 {
			if c == 0xA0 && l.Charset == "latin1" && i > l.Pos {
				break
			}
			if seen |= nonASCII; l.Charset.HidesASCII(text[i:]) {
				i++
			}
		}
		seen |= byteClasses[text[i]]
	}
	l.Pos = i
	return seen
}

// byteClass is 0 for a byte that is no part of a word.
type byteClass uint8

const (
	digit byteClass = 1 << iota
	smallLetter
	nonASCII
	otherWordByte
)

var byteClasses = func() (classes [256]byteClass) {
	for c := range classes {
		switch {
		case c >= '0' && c <= '9':
			classes[c] = digit
		case c >= 'a' && c <= 'z':
			classes[c] = smallLetter
		case c >= 0x80:
			classes[c] = nonASCII
		case c >= 'A' && c <= 'Z', c == '_', c == '$':
			classes[c] = otherWordByte
		}
	}
	return classes
}()

// keyOf leaves a word with other letters than ASCII's alone: none is a keyword,
// though Unicode would fold some (ſ, ı) into one.
func keyOf(word string, seen byteClass) string {
	switch {
	case seen&(smallLetter|nonASCII) != smallLetter:
		return word
	case word == "null": // bulk inserts are full of it
		return "NULL"
	}
	var buffer [32]byte
	upper := append(buffer[:0], word...)
	for i, c := range upper {
		if byteClasses[c] == smallLetter {
			upper[i] = c - 'a' + 'A'
		}
	}
	return string(upper)
}
