package rows

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func unhex(t testing.TB, s string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func column(t rapid.TB, typ Type, length uint32, scale uint8) *Column {
	t.Helper()
	c, err := NewColumn(typ, length, scale)
	if err != nil {
		t.Fatal(err)
	}
	return &c
}

// (y YEAR, u INT UNSIGNED PRIMARY KEY, v VECTOR, c CHAR(255) utf8mb4, e ENUM('a','bc') latin1, j JSON, k JSON)
const sampleColumns = "07 0d03f2fefef5f5 07 04 cefc f701 04 04 7d" +
	"01 01 c0" + "03 04 3f fcff00" + "0a 01 08" + "04 0e 0179 0175 0176 0163 0165 016a 016b" + "06 06 02 0161 026263" + "08 01 01"

// A partial update of that table: k is given a diff, and j is left out of the after image.
const sampleUpdate = "2a0000000000 0100 0200 07 7f 5f" +
	"25 07000000 0200 6869 02 02000000 0401" +
	"01 02 1d 08000000 05000000 0203242e61"

func sample(t testing.TB) (*Table, *Event) {
	t.Helper()
	table, err := ParseTable("db", "t", unhex(t, sampleColumns))
	if err != nil {
		t.Fatal(err)
	}
	var e Event
	if err := e.Parse(Format{Op: Update, Partial: true}, unhex(t, sampleUpdate)); err != nil {
		t.Fatal(err)
	}
	return table, &e
}

func TestMetadataReachesTheRightColumns(t *testing.T) {
	table, _ := sample(t)
	var got []string
	for _, c := range table.Columns {
		got = append(got, fmt.Sprint(c.Name, " ", c.Type, " ", c.Unsigned, " ", c.Collation, c.Labels))
	}
	want := []string{
		"y YEAR true 0 []", "u INT true 0 []", "v VECTOR false 63 []", "c CHAR false 255 []",
		"e ENUM false 8 [a bc]", "j JSON false 0 []", "k JSON false 0 []",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("columns:\n got %q\nwant %q", got, want)
	}
	if table.Columns[3].Length != 1020 || table.Columns[1].Nullable || !reflect.DeepEqual(table.Key, []int{1}) || table.ColumnIndex("C") != 3 {
		t.Errorf("table: %+v", table)
	}
}

func TestWalkerCutsAndRebuildsAPartialUpdate(t *testing.T) {
	table, e := sample(t)
	var w Walker
	if w.Reset(table, e); !w.Next() {
		t.Fatal(w.Err())
	}
	if got := string(w.Before.Values[3].Data); got != "hi" {
		t.Errorf("c was %q", got)
	}
	if j, k := w.After.Values[5], w.After.Values[6]; j.State != Absent || k.State != Diff {
		t.Errorf("j and k became %v and %v", j, k)
	}
	for d, err := range Diffs(w.After.Values[6].Data) {
		if err != nil || d.Function() != "JSON_REMOVE" || string(d.Path) != "$.a" {
			t.Errorf("diff: %+v, %v", d, err)
		}
	}
	rebuilt := table.AppendPartialImage(table.AppendImage(e.AppendHead(nil), w.Before.Values), w.After.Values)
	if !bytes.Equal(rebuilt, unhex(t, sampleUpdate)) {
		t.Errorf("rebuilt as %x", rebuilt)
	}
	if w.Next() || w.Err() != nil {
		t.Errorf("the walk went on: %v", w.Err())
	}
}

func TestWalkerRefusesEveryTruncation(t *testing.T) {
	table, e := sample(t)
	var w Walker
	for len(e.Images) > 1 {
		e.Images = e.Images[:len(e.Images)-1]
		if w.Reset(table, e); w.Next() || w.Err() == nil {
			t.Errorf("%d bytes were taken for a row", len(e.Images))
		}
	}
}

func TestWalkerDoesNotAllocate(t *testing.T) {
	table, e := sample(t)
	var w Walker
	buffer := make([]byte, 0, 100)
	if n := testing.AllocsPerRun(10, func() {
		for w.Reset(table, e); w.Next(); {
			table.AppendPartialImage(buffer, w.After.Values)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// No server since 5.6.4 creates the old formats, so these bytes stand in for one.
func TestMomentsOfEveryFormat(t *testing.T) {
	for _, c := range []struct {
		typ        Type
		scale      uint8
		data, want string
	}{
		{OldTime, 0, "a7f57f", "838:59:59"},
		{OldTime, 0, "590a80", "-838:59:59"},
		{OldTime, 0, "ffffff", "-00:00:01"},
		{OldDatetime, 0, "7787d105f15a0000", "9999-12-31 23:59:59"},
		{OldDatetime, 0, "0000000000000000", "0000-00-00 00:00:00"},
		{OldTimestamp, 0, "ffffff7f", "2038-01-19 03:14:07"},
		{OldTimestamp, 0, "00000000", "0000-00-00 00:00:00"},
		{Time, 2, "7fffffff", "-00:00:00.01"},
		{Time, 2, "7ffffef6", "-00:00:01.10"},
		{Date, 0, "5dd00f", "2024-02-29"},
	} {
		if got := column(t, c.typ, 0, c.scale).AppendMoment(nil, unhex(t, c.data)); string(got) != c.want {
			t.Errorf("%v %s: got %s, want %s", c.typ, c.data, got, c.want)
		}
	}
}

func TestMomentsSurviveEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(low, high uint32) uint32 { return rapid.Uint32Range(low, high).Draw(t, "part") }
		c := column(t, rapid.SampledFrom([]Type{Time, Datetime, Timestamp}).Draw(t, "type"), 0, uint8(draw(0, 6)))
		m := Moment{Hour: draw(0, 23), Minute: draw(0, 59), Second: draw(1, 59), Micro: draw(0, powersOfTen[c.Scale]-1) * powersOfTen[6-c.Scale]}
		if c.Type == Time {
			m.Hour, m.Negative = draw(0, 838), draw(0, 1) == 1
		} else {
			m.Year, m.Month, m.Day = draw(1970, 2037), draw(1, 12), draw(1, 28)
		}
		data, ok := c.EncodeMoment(nil, m)
		if !ok || len(data) != c.Size() || c.Moment(data) != m {
			t.Fatalf("%+v became %x, %v", m, data, ok)
		}
	})
}

func TestDecimalsSurviveEncodingAndKeepTheirOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		precision := rapid.IntRange(1, maxPrecision).Draw(t, "precision")
		scale := rapid.IntRange(0, min(30, precision)).Draw(t, "scale")
		c := column(t, Decimal, uint32(precision), uint8(scale))
		draw := func() (*big.Rat, []byte) {
			text := rapid.StringMatching(fmt.Sprintf(`-?0[0-9]{0,%d}\.[0-9]{0,%d}0`, precision-scale, scale)).Draw(t, "number")
			n, _ := new(big.Rat).SetString(text)
			data, ok := c.EncodeDecimal(nil, []byte(text))
			if !ok || len(data) != c.Size() || string(c.AppendDecimal(nil, data)) != n.FloatString(scale) {
				t.Fatalf("%s became %x, %v", text, data, ok)
			}
			return n, data
		}
		a, aData := draw()
		b, bData := draw()
		if a.Cmp(b) != bytes.Compare(aData, bData) {
			t.Fatalf("%v and %v order differently as %x and %x", a, b, aData, bData)
		}
	})
}

func TestEncodeDecimalRefusesWhatDoesNotFit(t *testing.T) {
	for _, text := range []string{"", "-", ".", "1e2", "100", "1.234", "1.2.3", " 1"} {
		if data, ok := column(t, Decimal, 4, 2).EncodeDecimal(nil, []byte(text)); ok {
			t.Errorf("%q became %x", text, data)
		}
	}
}

func decodeAll(table *Table, values []Value) {
	for i, v := range values {
		switch c := &table.Columns[i]; {
		case v.State == Diff:
			for d, err := range Diffs(v.Data) {
				if err == nil {
					d.Function()
				}
			}
		case v.State != Present:
		case c.Type == Decimal:
			c.AppendDecimal(nil, v.Data)
		case c.Type.IsTemporal():
			c.AppendMoment(nil, v.Data)
		case c.Type == Float || c.Type == Double:
			c.Float(v.Data)
		case c.Size() > 0:
			c.AppendInteger(nil, v.Data)
		}
	}
}

func FuzzWalker(f *testing.F) {
	f.Add(unhex(f, sampleColumns), unhex(f, sampleUpdate), uint8(Update), true)
	f.Add(unhex(f, "03 f61312 04 0a02 03 06 00"), unhex(f, "010000000000 0000 0200 03 07 00 8000000132 8000000001 9900000000000001"), uint8(Insert), false)
	f.Fuzz(func(t *testing.T, columns, body []byte, op uint8, partial bool) {
		table, err := ParseTable("db", "t", columns)
		var e Event
		if err != nil || e.Parse(Format{Op: Op(op % 3), Partial: partial}, body) != nil {
			return
		}
		var w Walker
		for w.Reset(table, &e); w.Next(); {
			decodeAll(table, w.Before.Values)
			decodeAll(table, w.After.Values)
			if rebuilt := table.AppendImage(nil, w.Before.Values); len(rebuilt) != len(w.Before.Raw) {
				t.Fatalf("%x was rebuilt as %x", w.Before.Raw, rebuilt)
			}
		}
	})
}
