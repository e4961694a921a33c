package literal

import (
	"encoding/hex"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/sqltext"
)

// FuzzQuoting requires that any value is one token under any sql_mode, and that
// it reads back as itself under the mode of Session.
func FuzzQuoting(f *testing.F) {
	for _, seed := range []string{"", "it's", `\'; DROP TABLE t; -- `, "a\\", "\x00\r\n\x1a", "運`", "\xff'", "\u009b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		c, _ := rows.NewColumn(rows.Blob, 1<<32-1, 0)
		c.Collation = 255
		columns := Columns(&rows.Table{Columns: []rows.Column{c}})
		sql := string(new(Encoder).AppendValue(nil, &columns[0], rows.Value{Data: []byte(value), State: rows.Present}))
		if len(value) > inlineBytes {
			return
		}
		if !utf8.ValidString(sql) || strings.ContainsFunc(sql, unicode.IsControl) {
			t.Fatalf("%q became %q", value, sql)
		}
		if sql == "X'"+hex.EncodeToString([]byte(value))+"'" {
			return
		}
		for _, mode := range []uint64{0, sqltext.NoBackslashEscapes} {
			lexer := sqltext.Lexer{Text: sql, Charset: charset.UTF8MB4, SQLMode: mode}
			if token := lexer.Next(); token.End != len(sql) || mode == 0 && lexer.StringValue(token) != value {
				t.Fatalf("%q became %s", value, sql)
			}
		}
		lexer := sqltext.Lexer{Text: Name(value), Charset: charset.UTF8MB4}
		if token := lexer.Next(); token.End != len(lexer.Text) || lexer.Identifier(token) != value {
			t.Fatalf("the name %q became %s", value, lexer.Text)
		}
	})
}
