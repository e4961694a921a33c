package rows

import (
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/internal/binlog"
)

// State says what an image holds for a column.
type State uint8

// The states of a value.
const (
	Absent  State = iota // left out by binlog_row_image
	Null                 // SQL NULL
	Present              // Data is the value
	Diff                 // Data is a list of changes to a JSON value: see [Diffs]
)

// Value is one column of a row, in MySQL's storage format.
type Value struct {
	Data  []byte // without the length that precedes a string
	State State
}

// Image is a row before or after a change.
type Image struct {
	Values []Value // one for each column of the table; empty if the event has no such image
	Raw    []byte  // the whole image as it stands in the event

	spans []span // if only picks were read
}

// partialJSON is the value option which says that partial bits follow.
const partialJSON = 1

// Walker steps through the rows of an event. The zero value is ready for
// Reset. It allocates only when it meets a wider table than any before.
type Walker struct {
	// Before and After are the current row. Their bytes point into the event.
	// The caller may replace Values; the next call of Next overwrites them.
	Before, After Image

	table         *Table
	picks         *Picks // nil if every column is read
	before, after layout
	partial       bool
	rest          []byte
	err           error
}

// layout is what all before images, or all after images, of an event share.
type layout struct {
	columns  Bitmap
	nullSize int
}

func (l *layout) reset(columns Bitmap, width, picks int, image *Image) {
	if columns == nil {
		width = 0
	}
	l.columns, l.nullSize = columns, bitmapSize(columns.count(width))
	if len(image.Values) != width || len(image.spans) != picks {
		image.Values, image.spans = slices.Grow(image.Values[:0], width)[:width], slices.Grow(image.spans[:0], picks)[:picks]
	}
	image.Raw = nil
}

// Reset puts the walker before the first row of e, an event of table t.
func (w *Walker) Reset(t *Table, e *Event) { w.ResetPicking(t, e, nil) }

// ResetPicking is Reset for a caller that needs only some columns of t. If e's
// images are whole, the Values of the other columns are not filled in.
func (w *Walker) ResetPicking(t *Table, e *Event, picks *Picks) {
	w.table, w.picks, w.partial, w.rest, w.err = t, nil, e.Partial, e.Images, nil
	if e.Width != len(t.Columns) {
		w.fail(fmt.Sprintf("it has %d columns and its TABLE_MAP has %d", e.Width, len(t.Columns)))
		return
	}
	count := 0
	if picks != nil && picks.count > 0 && e.IsWhole() {
		w.picks, count = picks, picks.count
	}
	w.before.reset(e.Before, e.Width, count, &w.Before)
	w.after.reset(e.After, e.Width, count, &w.After)
}

// Picking reports whether only the picks are filled in. No value is then Absent or a Diff.
func (w *Walker) Picking() bool { return w.picks != nil }

// Next moves to the next row. It returns false at the end, or on an error.
func (w *Walker) Next() bool {
	left := len(w.rest)
	if left == 0 {
		return false
	}
	if w.before.columns != nil && !w.cut(&w.Before, &w.before, false) ||
		w.after.columns != nil && !w.cut(&w.After, &w.after, w.partial) {
		return w.fail("a row runs past its end")
	}
	if len(w.rest) == left {
		return w.fail("it has rows but no columns")
	}
	return true
}

// Err returns what stopped the walk early, if anything did.
func (w *Walker) Err() error { return w.err }

func (w *Walker) fail(why string) bool {
	w.rest, w.err = nil, fmt.Errorf("a rows event of %v is malformed: %s", w.table, why)
	return false
}

// cut takes one image off the front of w.rest.
func (w *Walker) cut(image *Image, l *layout, hasOptions bool) bool {
	if w.picks != nil {
		ok := w.picks.cut(image, w.rest)
		if ok {
			w.rest = w.rest[len(image.Raw):]
		}
		return ok
	}
	in := binlog.Cursor{Rest: w.rest}
	var diffs Bitmap // one bit for each JSON column, in the image or not
	if hasOptions && in.Packed()&partialJSON != 0 {
		diffs = in.Bytes(bitmapSize(w.table.jsonColumns))
	}
	nulls := Bitmap(in.Bytes(l.nullSize))
	if in.Short {
		return false
	}
	rest, held, jsonSeen := in.Rest, 0, 0
	for i := range image.Values {
		c, state := &w.table.Columns[i], Present
		if diffs != nil && c.Type == JSON {
			if diffs.Has(jsonSeen) {
				state = Diff
			}
			jsonSeen++
		}
		if !l.columns.Has(i) {
			image.Values[i] = Value{}
			continue
		}
		held++
		if nulls.Has(held - 1) {
			image.Values[i] = Value{State: Null}
			continue
		}
		start, end := uint64(c.prefix), uint64(c.size)
		if start > 0 && start <= uint64(len(rest)) {
			end = littleEndian(rest[:start])
		}
		if end += start; end > uint64(len(rest)) {
			return false
		}
		image.Values[i] = Value{Data: rest[start:end:end], State: state}
		rest = rest[end:]
	}
	image.Raw, w.rest = w.rest[:len(w.rest)-len(rest)], rest
	return true
}

// AppendEdited appends a [Walker]'s image with the Values that it has now.
func (t *Table) AppendEdited(dst []byte, image *Image, partial bool) []byte {
	switch {
	case len(image.spans) > 0:
		return t.appendSpliced(dst, image)
	case partial:
		return t.AppendPartialImage(dst, image.Values)
	}
	return t.AppendImage(dst, image.Values)
}

// AppendImage appends the image that holds values, each of which must fit its
// column. Those that are Absent must be the ones that the event's bitmap leaves
// out. Only [Table.AppendPartialImage] can write a Diff.
func (t *Table) AppendImage(dst []byte, values []Value) []byte {
	var nulls bitWriter
	for _, v := range values {
		if v.State != Absent {
			dst = nulls.append(dst, v.State == Null)
		}
	}
	for i, v := range values {
		if v.State >= Present {
			dst = appendLittleEndian(dst, uint64(len(v.Data)), t.Columns[i].prefix)
			dst = append(dst, v.Data...)
		}
	}
	return dst
}

// AppendPartialImage is AppendImage for the after image of a partial update.
func (t *Table) AppendPartialImage(dst []byte, values []Value) []byte {
	if !slices.ContainsFunc(values, func(v Value) bool { return v.State == Diff }) {
		return t.AppendImage(append(dst, 0), values)
	}
	dst = append(dst, partialJSON)
	var diffs bitWriter
	for i, v := range values {
		if t.Columns[i].Type == JSON {
			dst = diffs.append(dst, v.State == Diff)
		}
	}
	return t.AppendImage(dst, values)
}

// bitWriter counts the bits of a Bitmap that is growing at the end of a buffer.
type bitWriter uint

func (w *bitWriter) append(dst []byte, bit bool) []byte {
	if *w%8 == 0 {
		dst = append(dst, 0)
	}
	if bit {
		dst[len(dst)-1] |= 1 << (*w % 8)
	}
	*w++
	return dst
}
