package sqltext

import (
	"strings"
	"testing"

	"github.com/mysql-relay/relay/internal/charset"
)

func spell(l Lexer) string {
	var parts []string
	for t := l.Next(); t.Kind != EndOfText; t = l.Next() {
		switch t.Kind {
		case QuotedName:
			parts = append(parts, "<"+l.Identifier(t)+">")
		case String:
			parts = append(parts, "{"+l.StringValue(t)+"}")
		default:
			parts = append(parts, l.Text[t.Start:t.End])
		}
	}
	if l.Err != nil {
		parts = append(parts, "!")
	}
	return strings.Join(parts, " ")
}

var lexerCases = []struct {
	text, want string
	mode       uint64
	charset    charset.Charset
}{
	{text: "a /* b */ c -- d\n e # f\n g--h", want: "a c e g - - h"},
	{text: "/*!50001 a*/ /*!100000 b */ /*!c*/ /*T! d */ /*+ e */ /* 99999 f */", want: "a b c"},
	{text: "`a``b`.2fa 'it''s\\'\\n\\%' \"x\"", want: "<a`b> . 2fa {it's'\n\\%} {x}"},
	{text: `"b\s""" 'a'`, mode: ANSIQuotes, want: `<b\s"> {a}`},
	{text: `'C:\' x`, mode: NoBackslashEscapes, want: `{C:\} x`},
	{text: "`\xb0``x '\xdf\\' y", charset: "gbk", want: "<癭> x {\xdf\\} y"},
	{text: "@@global.a, @b.c 'u'@'h'", want: "@@global.a , @b.c {u} @ {h}"},
	{text: "a /* b", want: "a !"},
	{text: "/*!50001 a", want: "a !"},
}

func TestLexer(t *testing.T) {
	for _, tc := range lexerCases {
		if got := spell(Lexer{Text: tc.text, SQLMode: tc.mode, Charset: tc.charset}); got != tc.want {
			t.Errorf("%q: got %q, want %q", tc.text, got, tc.want)
		}
	}
}

func FuzzLexer(f *testing.F) {
	for _, tc := range lexerCases {
		f.Add(tc.text, tc.mode, string(tc.charset))
	}
	f.Fuzz(func(_ *testing.T, text string, mode uint64, set string) {
		spell(Lexer{Text: text, SQLMode: mode, Charset: charset.Charset(set)})
	})
}

func TestLike(t *testing.T) {
	for _, tc := range []struct {
		pattern, text string
		chars, bytes  bool
	}{
		{"shop.%", "shop.", true, true},
		{"shop.%", "shop.eu.t", true, true},
		{"%.t%x", "a.tt.txx", true, true},
		{"shop.t", "shop.T", false, false},
		{`a\_b`, "axb", false, false},
		{`a\_b\%`, "a_b%", true, true},
		{"_", "店", true, false},
		{"___", "店", false, true},
		{`a\`, `a\`, true, true},
	} {
		if Like(tc.pattern, tc.text) != tc.chars || LikeBytes(tc.pattern, tc.text) != tc.bytes {
			t.Errorf("%q against %q: want %v by character, %v by byte", tc.pattern, tc.text, tc.chars, tc.bytes)
		}
	}
}
