// Package literal writes the values of row images as SQL that gives back the
// same bytes when it is run in a session set up by [Session].
//
// All that it writes is valid UTF-8, and no value holds a control character,
// so the text is safe in a terminal, in an editor and in the mysql client.
package literal

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/mysql-relay/relay/internal/charset"
)

// Session prepares the mysql client and its connection. The first line is for
// the client, whose own lexer would misread quotes in some character sets.
// The mode lets zero dates, zero ids and ENUM's error value through unchanged.
const Session = `/*!\C utf8mb4 */;
` + Settings

// Settings is the part of Session that the server runs.
const Settings = "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES';\n"

// Name returns the parts of a name, each in backticks, joined by dots.
func Name(parts ...string) string {
	name, dot := "", ""
	for _, part := range parts {
		name, dot = name+dot+"`"+strings.ReplaceAll(part, "`", "``")+"`", "."
	}
	return name
}

// String returns text as a string in utf8mb4.
func String(text string) string { return string(appendString(make([]byte, 0, 256), []byte(text))) }

func appendString(dst, text []byte) []byte {
	if quoted, ok := appendQuoted(dst, text, anyUTF8); ok {
		return quoted
	}
	return AppendHex(append(dst, "_utf8mb4 "...), text)
}

// AppendUse appends a USE statement. In a version comment the client leaves it,
// and the name in it, to the server.
func AppendUse(sql []byte, database string) []byte {
	return append(append(append(sql, "/*!40000 USE "...), Name(database)...), " */;\n"...)
}

// AppendStatement appends any statement, ended by something that the client
// does not find in it.
func AppendStatement(sql, text []byte) []byte {
	if bytes.IndexByte(text, ';') < 0 && bytes.IndexByte(text, '#') < 0 && !bytes.Contains(text, []byte("--")) {
		return append(append(sql, text...), ";\n"...)
	}
	delimiter := "//"
	for n := 0; bytes.Contains(text, []byte(delimiter)); n++ {
		delimiter = fmt.Sprintf("//%d//", n)
	}
	return fmt.Appendf(sql, "DELIMITER %s\n%s\n%[1]s\nDELIMITER ;\n", delimiter, text)
}

// AppendHex appends bytes in the form that no character set alters.
func AppendHex(dst, data []byte) []byte {
	return append(hex.AppendEncode(append(dst, "X'"...), data), '\'')
}

// repertoire is the text that reaches a column unchanged when sent as utf8mb4.
type repertoire uint8

const (
	noText     repertoire = iota
	basicASCII            // without \ and ~, which Japanese sets map elsewhere
	anyUTF8
)

// A quote is doubled rather than escaped, so that it stays inside the string
// under every sql_mode.
var escapes = [utf8.RuneSelf]string{'\'': `''`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`, '~': `~`}

// appendQuoted appends text in quotes, or returns false if it needs hex.
func appendQuoted(dst, text []byte, allowed repertoire) ([]byte, bool) {
	if allowed == noText {
		return dst, false
	}
	out, start := append(dst, '\''), 0 //nolint:gocritic // dst must stay as it is in case of failure
	for i := 0; i < len(text); i++ {
		if text[i] < utf8.RuneSelf {
			if i = charset.SkipPlain(text, i, '\''); i == len(text) {
				break
			}
		}
		b := text[i]
		if allowed == basicASCII && b >= '\\' {
			return dst, false
		}
		if b >= utf8.RuneSelf {
			r, size := utf8.DecodeRune(text[i:])
			if size == 1 || r < 0xa0 {
				return dst, false
			}
			i += size - 1
			continue
		}
		if escapes[b] == "" {
			return dst, false
		}
		out, start = append(append(out, text[start:i]...), escapes[b]...), i+1
	}
	return append(append(out, text[start:]...), '\''), true
}
