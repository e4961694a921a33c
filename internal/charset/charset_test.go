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
	}
}

func TestEncodeRefusesMissingCharacters(t *testing.T) {
	for _, c := range []Charset{ASCII, UTF8MB3, "latin1", "dec8", Unknown} {
		if encoded, err := c.Encode("🧦"); err == nil {
			t.Errorf("%q encoded a character it lacks as %q", c, encoded)
		}
	}
}
