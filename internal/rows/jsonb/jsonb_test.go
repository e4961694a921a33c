package jsonb

import (
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

var documents = map[string]string{
	"":                                `null`,
	"0401":                            `true`,
	"05feff":                          `-2`,
	"0affffffffffffffff":              `18446744073709551615`,
	"0b000000000000f03f":              `1.0`,
	"0c03220a61":                      `"\"\na"`,
	"0ff6040302 8132":                 `1.50`,
	"0f0f02cafe":                      `"base64:type15:yv4="`,
	"0f0b08 000000ffffffffff":         `"-00:00:01.000000"`,
	"02 0200 0c00 050100 0c0a00 0178": `[1, "x"]`,
	"00 0100 1000 0b000100 020c00 61 00000400":        `{"a": []}`,
	"03 01000000 0d000000 07ffffff7f":                 `[2147483647]`,
	"01 01000000 14000000 130000000100 0400000000 6b": `{"k": null}`,
}

func unhex(t testing.TB, s string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestText(t *testing.T) {
	for doc, want := range documents {
		v, err := Parse(unhex(t, doc))
		if got := string(v.AppendText(nil)); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", doc, got, err, want)
		}
	}
}

func TestMalformedDocumentsAreRefused(t *testing.T) {
	for name, doc := range map[string]string{
		"an array that holds itself": "02 0100 0700 020000",
		"a count beyond the size":    "02 ff00 0400",
		"a short string":             "0c0561",
		"not a number":               "0b000000000000f87f",
	} {
		if _, err := Parse(unhex(t, doc)); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestReadsBack(t *testing.T) {
	for text, want := range map[string]bool{
		`{"a": [1, -20, 1.0, 0.25, true, false, null]}`: true,
		`["1e400 \" 1.50", "\\", 7]`:                    true,
		`["\\", 1.50]`:                                  false,
		`1e-7`:                                          false,
		`{"a": 0.30000000000000004}`:                    false,
		`[123456789012345678901234567890]`:              false,
	} {
		if got := ReadsBack([]byte(text)); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for doc := range documents {
		f.Add(unhex(f, doc))
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		v, err := Parse(doc)
		text, printErr := new(Printer).Append(nil, doc)
		if (err == nil) != (printErr == nil) || err == nil && (!json.Valid(text) || string(text) != string(v.AppendText(nil))) {
			t.Fatalf("%x became %s: %v, %v", doc, text, err, printErr)
		}
		if inside, _ := (&Printer{InString: true}).Append(nil, doc); string(inside) != string(appendEscaped(nil, text)) {
			t.Fatalf("%s became %s inside a string", text, inside)
		}
		var back string
		if err := json.Unmarshal(AppendString(nil, doc), &back); err != nil || utf8.Valid(doc) && back != string(doc) {
			t.Fatalf("%q came back as %q, %v", doc, back, err)
		}
	})
}
