package rows

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func drawValue(t *rapid.T, c *Column) Value {
	if rapid.Bool().Draw(t, "null") {
		return Value{State: Null}
	}
	size := int(c.size)
	if c.prefix > 0 {
		size = rapid.IntRange(0, min(300, int(c.Length))).Draw(t, "size")
	}
	return Value{bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, size), Present}
}

func TestPickedColumnsAreReadAndEditedAsInAWholeRow(t *testing.T) {
	kinds := []Column{*column(t, TinyInt, 0, 0), *column(t, Decimal, 30, 4), *column(t, VarChar, 9, 0), *column(t, VarChar, 400, 0), *column(t, Blob, 1<<32-1, 0)}
	rapid.Check(t, func(t *rapid.T) {
		table := &Table{Columns: rapid.SliceOfN(rapid.SampledFrom(kinds), 1, 70).Draw(t, "columns")}
		width := len(table.Columns)
		picked := rapid.SliceOfN(rapid.IntRange(0, width-1), 1, 4).Draw(t, "picked")
		e := &Event{Width: width, After: bytes.Repeat([]byte{0xFF}, bitmapSize(width))}
		var all [2][]Value
		for i := range all {
			for c := range width {
				all[i] = append(all[i], drawValue(t, &table.Columns[c]))
			}
			e.Images = table.AppendImage(e.Images, all[i])
		}
		var w Walker
		w.ResetPicking(table, e, table.Pick(picked))
		for _, row := range all {
			if !w.Next() || !w.Picking() {
				t.Fatalf("no picked row: %v", w.Err())
			}
			for _, c := range picked {
				if got := w.After.Values[c]; got.State != row[c].State || !slices.Equal(got.Data, row[c].Data) {
					t.Fatalf("column %d is %v, want %v", c, got, row[c])
				}
				row[c] = drawValue(t, &table.Columns[c])
				w.After.Values[c] = row[c]
			}
			if got, want := table.AppendEdited(nil, &w.After, false), table.AppendImage(nil, row); !bytes.Equal(got, want) {
				t.Fatalf("the edited row is %x, want %x", got, want)
			}
		}
		e.Images = e.Images[:len(e.Images)-1]
		if w.ResetPicking(table, e, table.Pick(picked)); !w.Next() || w.Next() {
			t.Fatal("want one row of an event whose second is cut short")
		}
	})
}
