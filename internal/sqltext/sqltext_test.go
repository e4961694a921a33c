package sqltext

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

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

func FuzzLikeSet(f *testing.F) {
	f.Add("shop.%\nshop.t_\n%.t%x\nshop.t1\n%\n%%1\ns%p%_", "shop.t1")
	f.Add("a\\_b\n_\n___\n%店\na\\", "店")
	f.Add(strings.Repeat("%a", 30)+"b", strings.Repeat("a", 100))
	f.Fuzz(func(t *testing.T, lines, text string) {
		if !utf8.ValidString(lines) || !utf8.ValidString(text) {
			return
		}
		patterns := strings.Split(lines, "\n")
		for byBytes, like := range map[bool]func(pattern, text string) bool{false: Like, true: LikeBytes} {
			var want []int
			for i, pattern := range patterns {
				if like(pattern, text) {
					want = append(want, i)
				}
			}
			set := NewLikeSet(patterns, byBytes)
			near := set.AppendNearMatches(nil, text)
			if got := set.AppendMatches(nil, text); !slices.Equal(got, want) || slices.ContainsFunc(want, func(i int) bool { return !slices.Contains(near, i) }) {
				t.Errorf("by bytes %v: got %v and near %v, want %v", byBytes, got, near, want)
			}
		}
	})
}

func TestNearMatches(t *testing.T) {
	patterns := []string{"shop.customers", "shop.order_items%", "db1.user", "shop.t%", "%.card"}
	set := NewLikeSet(patterns, false)
	for text, want := range map[string]string{
		"shop.customer": "[0]", "shop.custommers": "[0]", "shop.cusotmers": "[0]", "shop.kustomers": "[0]", "shops.customers": "[0]",
		"shop.orderitems_2024": "[1]", "db1.users": "[2]", "any.cards": "[4]",
		"shop.customers2": "[]", "shop.kustomer": "[]", "db2.user": "[]", "da1.user": "[]", "shop.users": "[]",
	} {
		if got := fmt.Sprint(set.AppendNearMatches(nil, text)); got != want {
			t.Errorf("%s is near %s, want %s", text, got, want)
		}
	}
}

// syntax spells what a statement's meaning to a filter rests on.
func syntax(l Lexer) (parts []string) {
	afterDot := false
	for t := l.Next(); t.Kind != EndOfText; t = l.Next() {
		part := l.Text[t.Start:t.End]
		switch ahead := l; {
		case t.Kind == String && len(parts) > 0 && parts[len(parts)-1] == "''":
			continue
		case t.Kind == String:
			part = "''"
		case t.Kind == Digits && !afterDot:
			if part = "0"; ahead.Accept(".") && ahead.Next().Kind == Digits {
				for l = ahead; ahead.Accept(".") && ahead.Next().Kind == Digits; {
					l = ahead
				}
			}
		}
		parts, afterDot = append(parts, part), t.Key == "."
	}
	return parts
}

func TestOutline(t *testing.T) {
	for text, want := range map[string]string{
		"/* id=7 */ UPDATE t1 SET a = -1.5, `b'2` = 'it''s a \\\\\\' b' # x": "/**/ UPDATE t1 SET a = -0, `b'2` = '' /**/",
		"DELETE FROM a.1 WHERE 2b = @v1 AND c IN (\n12,\"x\")":               "DELETE FROM a.1 WHERE 2b = @v1 AND c IN (\n0,'')",
		"a. 1, a./**/2, a.#\n3": "a. 1, a./**/2, a./**/\n3",
		"a /*!50001 1 */":       "",
		"a = 'b":                "",
	} {
		l := Lexer{Text: text, Charset: charset.UTF8MB4}
		if got, _, ok := l.AppendOutline(nil, nil); ok != (want != "") || ok && string(got) != want {
			t.Errorf("%q: got %q, %v", text, got, ok)
		}
	}
}

func FuzzOutline(f *testing.F) {
	for _, tc := range lexerCases {
		f.Add(tc.text, tc.mode, string(tc.charset))
	}
	f.Add("INSERT a.1 VALUES (1.5, 'a long \\' one', -2), (NULL, 1e3) -- x\n", uint64(0), "utf8mb4")
	f.Fuzz(func(t *testing.T, text string, mode uint64, set string) {
		l := Lexer{Text: text, SQLMode: mode, Charset: charset.Charset(set)}
		want, outliner := syntax(l), l
		outline, _, ok := outliner.AppendOutline(nil, nil)
		if l.Text = string(outline); ok && !slices.Equal(syntax(l), want) {
			t.Errorf("%q has the outline %q", text, outline)
		}
		// Every byte of a quote is looked at in a character set that can hide one.
		quick, slow := Lexer{Text: text, SQLMode: mode, Charset: charset.ASCII}, Lexer{Text: text, SQLMode: mode, Charset: "ujis"}
		if !slices.Equal(syntax(quick), syntax(slow)) {
			t.Errorf("%q is split in two ways", text)
		}
	})
}
