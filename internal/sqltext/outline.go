package sqltext

import (
	"bytes"
	"strings"
)

const commentStandIn = "/**/"

// AppendOutline appends the text with one stand-in for every string, another for
// every number, and a third for every comment, and appends to gaps where those
// were. Texts with the same outline have the same keywords, names and punctuation,
// and gaps in the same places. It is many times faster than reading tokens.
// It fails on a versioned comment, and on a text that is not well formed.
func (l *Lexer) AppendOutline(outline []byte, gaps []Span) (_ []byte, _ []Span, ok bool) {
	text, base, copied := l.Text, len(outline), 0
	for l.Pos = nextOfInterest(text, 0); l.Pos < len(text); l.Pos = nextOfInterest(text, l.Pos) {
		start, standIn := l.Pos, ""
		switch c := text[start]; {
		case c == '`' || c == '"' && l.SQLMode&ANSIQuotes != 0:
			l.skipQuoted(false)
		case c == '\'' || c == '"':
			l.skipQuoted(l.SQLMode&NoBackslashEscapes == 0)
			standIn = "''"
		case c == '@':
			l.skipVariable()
		case byteClasses[c] == digit:
			outline, copied = append(outline, text[copied:start]...), start
			if !mayGoOnName(outline[base:]) && l.skipNumber() {
				standIn = "0"
			} else {
				l.skipWord()
			}
		case byteClasses[c] != 0:
			l.skipWord()
		case strings.HasPrefix(text[start:], "/*!"):
			return outline, gaps, false
		case l.skipComment():
			standIn = commentStandIn
		default:
			l.Pos++
		}
		if standIn != "" {
			outline = append(append(outline, text[copied:start]...), standIn...)
			gaps, copied = append(gaps, Span{start, l.Pos}), l.Pos
		}
	}
	return append(outline, text[copied:]...), gaps, l.Err == nil
}

// ofInterest marks the bytes that may start something other than a plain word or symbol.
var ofInterest = func() (marks [256]uint8) {
	for c := range marks {
		if byteClasses[c]&(digit|nonASCII) != 0 || strings.ContainsRune("`'\"@/#-", rune(c)) {
			marks[c] = 1
		}
	}
	return marks
}()

func nextOfInterest(text string, i int) int {
	for ; i+4 <= len(text); i += 4 {
		if four := text[i : i+4]; ofInterest[four[0]]|ofInterest[four[1]]|ofInterest[four[2]]|ofInterest[four[3]] != 0 {
			break
		}
	}
	for i < len(text) && ofInterest[text[i]] == 0 {
		i++
	}
	return i
}

// mayGoOnName reports whether digits that follow an outline may be a name, or the
// rest of one: after a dot, a name may be all digits. It must not look at the text,
// or the same outline could have a gap in one text where another has a 0.
func mayGoOnName(outline []byte) bool {
	end := len(outline)
	if end > 0 && byteClasses[outline[end-1]] != 0 {
		return true
	}
	for end > 0 && outline[end-1] <= ' ' {
		end--
	}
	return end > 0 && (outline[end-1] == '.' || outline[end-1] >= 0x80 || bytes.HasSuffix(outline[:end], []byte(commentStandIn)))
}

// skipNumber passes digits, with any fraction, unless they start a word.
func (l *Lexer) skipNumber() bool {
	end := digitsEnd(l.Text, l.Pos)
	if end == l.Pos {
		return false
	}
	if end+1 < len(l.Text) && l.Text[end] == '.' {
		if fractionEnd := digitsEnd(l.Text, end+1); fractionEnd > end+1 {
			end = fractionEnd
		}
	}
	l.Pos = end
	return true
}

// digitsEnd returns the end of the word at start if it is all digits, and else start.
func digitsEnd(text string, start int) int {
	end := start
	for end < len(text) && text[end]-'0' <= 9 {
		end++
	}
	if end < len(text) && byteClasses[text[end]] != 0 {
		return start
	}
	return end
}

// SkipValues is for just after an opening parenthesis. It passes the constants
// that follow, and on into the next rows of a bulk insert, at the same depth.
func (l *Lexer) SkipValues() {
	for text := l.Text; l.Pos < len(text); {
		switch rest := text[l.Pos:]; {
		case rest[0] == ',' || rest[0] <= ' ' || rest[0] == '-' && !strings.HasPrefix(rest, "--"):
			l.Pos++
		case rest[0] == '\'':
			l.skipQuoted(l.SQLMode&NoBackslashEscapes == 0)
		case rest[0] == ')':
			next, found := strings.CutPrefix(rest[1:], ",")
			if next = strings.TrimLeft(next, " \r\n"); !found || !strings.HasPrefix(next, "(") {
				return
			}
			l.Pos = len(text) - len(next) + 1
		case len(rest) > 4 && (rest[:4] == "NULL" || rest[:4] == "null") && (rest[4] == ',' || rest[4] == ')'):
			l.Pos += len("NULL")
		case !l.skipNumber():
			return
		}
	}
}
