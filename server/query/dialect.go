package query

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/sqltext"
)

// Dialect is what decides how a session's text splits into tokens.
type Dialect struct {
	Version                        string // the server's, such as 8.4.2-log
	Charset                        charset.Charset
	ANSIQuotes, NoBackslashEscapes bool
}

// Dialect returns the session's, on a server of this version and global sql_mode.
func (s *Session) Dialect(version, sqlMode string) Dialect {
	if own := s.system["sql_mode"]; !own.IsNull() {
		sqlMode = strings.ToUpper(own.Text)
	}
	return Dialect{
		Version:            version,
		Charset:            charset.Charset(cmp.Or(s.system[clientSet].Text, collation(s.Collation).set())),
		ANSIQuotes:         strings.Contains(sqlMode, "ANSI"), // that mode includes ANSI_QUOTES
		NoBackslashEscapes: strings.Contains(sqlMode, "NO_BACKSLASH_ESCAPES"),
	}
}

// sqlMode returns MySQL's bits, which the TiDB parser has too.
func (d Dialect) sqlMode() (bits uint64) {
	if d.ANSIQuotes {
		bits |= sqltext.ANSIQuotes
	}
	if d.NoBackslashEscapes {
		bits |= sqltext.NoBackslashEscapes
	}
	return bits
}

func (d Dialect) lexer(text string) sqltext.Lexer {
	l := sqltext.Lexer{Text: text, Charset: cmp.Or(d.Charset, charset.UTF8MB4), SQLMode: d.sqlMode()}
	if strings.Contains(text, "/*!") {
		var major, minor, patch int
		_, _ = fmt.Sscanf(d.Version, "%d.%d.%d", &major, &minor, &patch) // missing parts count as 0
		l.Version = major*10000 + minor*100 + patch
	}
	return l
}
