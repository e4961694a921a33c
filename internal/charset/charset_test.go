package charset

import "testing"

func TestConversionRoundTrips(t *testing.T) {
	for _, tc := range []struct {
		collation     int
		want          Charset
		text, encoded string
	}{
		{8, "latin1", "café€", "caf\xe9\x80"},
		{28, "gbk", "癭", "\xb0`"},
		{33, UTF8MB3, "é", "é"},
		{54, "utf16", "a", "\x00a"},
		{323, UTF8MB4, "🧦", "🧦"},
	} {
		c := OfCollation(tc.collation)
		encoded, err := c.Encode(tc.text)
		if c != tc.want || err != nil || encoded != tc.encoded {
			t.Errorf("collation %d: %q encodes %q as %q, %v", tc.collation, c, tc.text, encoded, err)
		}
		if text, err := c.Decode(tc.encoded); err != nil || text != tc.text {
			t.Errorf("%q decodes %q as %q, %v", c, tc.encoded, text, err)
		}
		if text, ok := c.NewDecoder().Exact([]byte(tc.encoded)); !ok || string(text) != tc.text {
			t.Errorf("%q decodes %q exactly as %q, %t", c, tc.encoded, text, ok)
		}
	}
}

func TestEncodeRefusesMissingCharacters(t *testing.T) {
	for _, c := range []Charset{ASCII, UTF8MB3, "latin1", "dec8", Unknown} {
		if encoded, err := c.Encode("🧦"); err == nil {
			t.Errorf("%q encoded a character it lacks as %q", c, encoded)
		}
	}
}

func TestExactRefusesWhatCannotBeToldAgain(t *testing.T) {
	for c, text := range map[Charset]string{
		UTF8MB4: "\xff", "latin1": "\x81", "gbk": "\xb0", "utf16": "\xd8\x00", "dec8": "\xe9",
		"cp932": "\x87\x90", // also spelled 81 e0
	} {
		if got, ok := c.NewDecoder().Exact([]byte(text)); ok || string(got) != text {
			t.Errorf("%q in %s: got %q, %t", text, c, got, ok)
		}
	}
}

func TestSkipPlainStopsAtEachSpecialByte(t *testing.T) {
	for b := range 256 {
		special := b < ' ' || b >= '~' || b == '"' || b == '\\'
		for at := range 20 {
			text := []byte(" !#[]}aaaaaaaaaaaaaa\n\n\n")
			text[at] = byte(b)
			for end := range 21 {
				want := end
				if special {
					want = min(at, end)
				}
				if got, clipped := SkipPlain(text[:end], 0, '"'), SkipPlain(text[:end:end], 0, '"'); got != want || clipped != want {
					t.Fatalf("%q: got %d and %d, want %d", text[:end], got, clipped, want)
				}
			}
		}
	}
}
