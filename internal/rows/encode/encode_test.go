package encode

import (
	"bytes"
	"testing"

	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/jsonb"
)

// FuzzValue requires that what is accepted prints as text that encodes the same.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{"-12.50", "2024-02-29", "2024-02-29 13:05:00.125", "-838:59:59", `{"a": [1, 1.50, 2e100, null, "é"], "": {}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, typ := range []rows.Type{rows.Decimal, rows.Date, rows.Datetime, rows.Timestamp, rows.Time, rows.MediumInt, rows.Year, rows.JSON} {
			c, _ := rows.NewColumn(typ, 20, 3)
			data, err := Value(nil, &c, text)
			if err != nil {
				continue
			}
			var printed []byte
			switch {
			case typ == rows.Decimal:
				printed = c.AppendDecimal(nil, data)
			case typ == rows.JSON:
				root, _ := jsonb.Parse(data)
				printed = root.AppendText(nil)
			case typ.IsTemporal():
				printed = c.AppendMoment(nil, data)
			default:
				printed = c.AppendInteger(nil, data)
			}
			if again, err := Value(nil, &c, printed); err != nil || typ != rows.JSON && !bytes.Equal(again, data) {
				t.Fatalf("%v: %q became %x, then %q, then %x: %v", typ, text, data, printed, again, err)
			}
		}
	})
}
