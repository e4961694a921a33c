package mask

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/encode"
	"github.com/mysql-relay/relay/internal/rows/jsonb"
)

const (
	latin1     = 8
	utf16      = 54
	utf8mb4    = 255
	utf8mb4Bin = 46
)

var testHash = Hash([]byte("a key"))

func column(t rows.Type, length uint32, scale uint8) *rows.Column {
	c, _ := rows.NewColumn(t, length, scale)
	return &c
}

func unsigned(t rows.Type) *rows.Column {
	c := column(t, 0, 0)
	c.Unsigned = true
	return c
}

func text(t rows.Type, length int, collation uint16) *rows.Column {
	c := column(t, uint32(length*charset.OfCollation(int(collation)).MaxBytes()), 0)
	c.Collation = collation
	return c
}

func labelled(t rows.Type, labels ...string) *rows.Column {
	c := column(t, 1, 0)
	c.Collation, c.Labels = utf8mb4, labels
	return c
}

func show(c *rows.Column, data []byte) string {
	switch {
	case c.Type == rows.Decimal:
		return string(c.AppendDecimal(nil, data))
	case c.Type.IsTemporal():
		return string(c.AppendMoment(nil, data))
	case c.Type == rows.JSON:
		v, _ := jsonb.Parse(data)
		return string(v.AppendText(nil))
	case c.Collation == rows.BinaryCollation:
		return hex.EncodeToString(data)
	case c.Type.IsString():
		decoded, _ := charset.OfCollation(int(c.Collation)).Decode(string(data))
		return decoded
	default:
		return string(c.AppendInteger(nil, data))
	}
}

// hashed returns a function from a value's text to that of its hash. It checks
// that the column can hold the result.
func hashed(t rapid.TB, rule Rule, c *rows.Column) func(string) string {
	m, err := rule.Bind(c)
	if err != nil {
		t.Fatal(err)
	}
	return func(value string) string {
		spelled, err := spell(c, value)
		data, err2 := encode.Value(nil, c, []byte(spelled))
		if err != nil || err2 != nil {
			t.Fatal(value, err, err2)
		}
		out := m.Apply(rows.Value{Data: data, State: rows.Present}).Data
		result := show(c, out)
		if _, err := Constant(result).Bind(c); c.Collation != rows.BinaryCollation && err != nil || c.Size() == 0 && len(out) > int(c.Length) {
			t.Fatalf("%q became %q: %v", value, result, err)
		}
		return result
	}
}

// Replicas hold these values: if one changes, every masked replica breaks.
func TestHashesNeverChange(t *testing.T) {
	for _, c := range []struct {
		column      *rows.Column
		value, want string
	}{
		{column(rows.Int, 0, 0), "7", "74"},
		{column(rows.BigInt, 0, 0), "-1234567890123", "-119248872582887"},
		{column(rows.Decimal, 9, 2), "4100.50", "1867534.77"},
		{column(rows.Decimal, 65, 30), "1", "54107364703251087413652731685010007.206334857954016100723112414455"},
		{column(rows.Date, 0, 0), "1984-02-29", "1930-12-21"},
		{column(rows.Timestamp, 0, 3), "2024-02-29 12:00:00.125", "2037-08-26 06:48:16.958"},
		{text(rows.VarChar, 100, utf8mb4), "ada.lovelace@example.com", "etygjpraijeutimp"},
		{text(rows.VarChar, 100, utf8mb4), "Ada 555-0100", "Rca 373-9018"},
		{text(rows.VarChar, 100, utf8mb4), "José", "yajsyvklcxidvkrc"},
		{text(rows.Char, 16, rows.BinaryCollation), "id", "6b2514fc2d84e318f52b04ec4f62d503"},
		{text(rows.VarChar, 16, rows.BinaryCollation), "id", "cb76"},
	} {
		if got := hashed(t, testHash, c.column)(c.value); got != c.want {
			t.Errorf("%q became %q, want %q", c.value, got, c.want)
		}
		if got := hashed(t, Hash([]byte("another")), c.column)(c.value); got == c.want {
			t.Errorf("%q became %q under another key too", c.value, got)
		}
	}
}

func TestSmallDomainsStayUnique(t *testing.T) {
	day := time.Date(1960, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		column *rows.Column
		count  int
		value  func(i int) string
	}{
		{column(rows.SmallInt, 0, 0), 1 << 16, func(i int) string { return fmt.Sprint(i - 1<<15) }},
		{unsigned(rows.SmallInt), 1 << 16, func(i int) string { return fmt.Sprint(i) }},
		{column(rows.Decimal, 1, 0), 19, func(i int) string { return fmt.Sprint(i - 9) }},
		{column(rows.Decimal, 3, 1), 1999, func(i int) string { return fmt.Sprintf("%.1f", float64(i-999)/10) }},
		{column(rows.Date, 0, 0), 20_000, func(i int) string { return day.AddDate(0, 0, i).Format(time.DateOnly) }},
		{text(rows.Char, 3, latin1), 36 * 36 * 36, func(i int) string {
			const symbols = "0123456789abcdefghijklmnopqrstuvwxyz"
			return string([]byte{symbols[i%36], symbols[i/36%36], symbols[i/36/36]})
		}},
		{text(rows.Char, 1, rows.BinaryCollation), 256, func(i int) string { return string([]byte{byte(i)}) }},
	} {
		hash, seen := hashed(t, testHash, c.column), map[string]bool{}
		for i := range c.count {
			result := hash(c.value(i))
			if seen[result] || result == c.value(i) {
				t.Fatalf("%v: %q became %q, which is itself or taken", c.column.Type, c.value(i), result)
			}
			seen[result] = true
		}
	}
}

func TestEqualValuesJoinAcrossColumns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		same := func(value string, columns ...*rows.Column) {
			want := hashed(t, testHash, columns[0])(value)
			for _, c := range columns[1:] {
				if got := hashed(t, testHash, c)(value); got != want {
					t.Fatalf("%q became both %q and %q", value, want, got)
				}
			}
		}
		same(fmt.Sprint(rapid.Int32Min(0).Draw(t, "n")), column(rows.Int, 0, 0), unsigned(rows.Int), unsigned(rows.BigInt))
		same(fmt.Sprint(rapid.Int8().Draw(t, "n")), column(rows.TinyInt, 0, 0), column(rows.BigInt, 0, 0))
		plain := rapid.StringMatching(`[a-z][ -~]{0,30}[0-9]`).Draw(t, "plain")
		same(plain, text(rows.Char, len(plain), latin1), text(rows.VarChar, 255, utf8mb4), text(rows.Blob, 100, utf16))
		same(plain+"é", text(rows.VarChar, 40, latin1), text(rows.VarChar, 255, utf8mb4), text(rows.Blob, 100, utf16))

		folding, exact := hashed(t, testHash, text(rows.VarChar, 40, utf8mb4)), hashed(t, testHash, text(rows.VarChar, 40, utf8mb4Bin))
		if upper := strings.ToUpper(plain); !strings.EqualFold(folding(plain), folding(upper)) || exact(plain) == exact(upper) {
			t.Fatalf("%q and %q compare differently once hashed", plain, upper)
		}
	})
}

func TestHashDoesNotAllocate(t *testing.T) {
	for c, data := range map[*rows.Column]string{
		column(rows.Int, 0, 0):           "\x01\x02\x03\x04",
		column(rows.Decimal, 4, 2):       "\x81\x32",
		column(rows.Date, 0, 0):          "\x5d\xd0\x0f",
		text(rows.VarChar, 100, utf8mb4): "Ada.Lovelace@example.com",
		text(rows.VarChar, 100, latin1):  "Ada",
	} {
		m, _ := testHash.Bind(c)
		v := rows.Value{Data: []byte(data), State: rows.Present}
		if n := testing.AllocsPerRun(10, func() { m.Apply(v) }); n != 0 {
			t.Errorf("%v: %v allocations", c.Type, n)
		}
	}
}

func TestConstants(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct {
		column      *rows.Column
		value, want string
	}{
		{column(rows.TinyInt, 0, 0), "-128", "-128"},
		{column(rows.TinyInt, 0, 0), "128", refused},
		{unsigned(rows.Int), "-1", refused},
		{column(rows.Year, 0, 0), "1900", refused},
		{column(rows.Bit, 3, 0), "8", refused},
		{column(rows.Float, 0, 0), "1e39", refused},
		{column(rows.Decimal, 5, 2), "1.5", "1.50"},
		{column(rows.Decimal, 5, 2), "1.555", refused},
		{column(rows.Datetime, 0, 1), "2000-01-02", "2000-01-02 00:00:00.0"},
		{column(rows.Datetime, 0, 1), "2000-01-02 03:04:05.25", refused},
		{column(rows.Date, 0, 0), "2001-02-29", refused},
		{column(rows.Timestamp, 0, 0), "1900-01-01", refused},
		{column(rows.Time, 0, 2), "-100:00:00.5", "-100:00:00.50"},
		{text(rows.Char, 4, latin1), "café  ", "café"},
		{text(rows.VarChar, 3, utf8mb4), "four", refused},
		{text(rows.VarChar, 3, latin1), "🧦", refused},
		{labelled(rows.Enum, "a", "b"), "b", "2"},
		{labelled(rows.Enum, "a", "b"), "c", refused},
		{labelled(rows.Set, "a", "b", "c"), "c,a", "5"},
		{column(rows.JSON, 1<<32-1, 0), `{"bb": [1, 1.50, 2.5, true], "c": null, "d": {}}`, `{"c": null, "d": {}, "bb": [1, 1.50, 2.5, true]}`},
		{column(rows.JSON, 1<<32-1, 0), `hidden`, refused},
		{column(rows.Geometry, 1<<32-1, 0), "", refused},
	} {
		got := refused
		if m, err := Constant(c.value).Bind(c.column); err == nil {
			got = show(c.column, m.Apply(rows.Value{State: rows.Null}).Data)
		}
		if got != c.want {
			t.Errorf("%v %q: got %s, want %s", c.column.Type, c.value, got, c.want)
		}
	}
}

func TestStates(t *testing.T) {
	c := column(rows.Int, 0, 0)
	if _, err := Null().Bind(c); err == nil {
		t.Error("a NOT NULL column took the null mask")
	}
	if _, err := testHash.Bind(column(rows.JSON, 1<<32-1, 0)); err == nil {
		t.Error("a JSON column took a hash")
	}
	c.Nullable = true
	null, _ := Null().Bind(c)
	hash, _ := testHash.Bind(c)
	if null.Apply(rows.Value{}).State != rows.Absent || null.Apply(rows.Value{State: rows.Diff}).State != rows.Null ||
		hash.Apply(rows.Value{State: rows.Null}).State != rows.Null {
		t.Error("a state came out wrong")
	}
}
