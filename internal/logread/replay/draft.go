package replay

import (
	"bytes"
	"slices"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
)

// draft is a statement that is being written, as it stands or for the server to finish.
//
// MySQL refuses a value for a generated column, and the log does not mark such
// columns. So where nothing else tells, the script asks information_schema as it
// runs, and lets MAKE_SET pick the parts to keep:
//
//	SET @sql = CONCAT("UPDATE t SET ", MAKE_SET(@assignable1, "a=1", "b=2"), " WHERE id=7");
//	PREPARE relay FROM @sql; EXECUTE relay;
type draft struct {
	text     []byte
	deferred bool
	scratch  []byte
}

func (d *draft) begin(deferred bool) {
	if d.text, d.deferred = d.text[:0], deferred; deferred {
		d.write(`SET @sql = CONCAT("`)
	}
}

func (d *draft) end() {
	if d.deferred {
		d.write("\");\nPREPARE relay FROM @sql; EXECUTE relay")
	}
	d.write(";")
}

// write appends text that holds no double quote or backslash.
func (d *draft) write(text string) { d.text = append(d.text, text...) }

// writeName appends text that may.
func (d *draft) writeName(quoted string) {
	start := len(d.text)
	d.write(quoted)
	d.escape(start)
}

// escape must follow whatever was appended from start on, if that may hold a
// double quote or a backslash.
func (d *draft) escape(start int) {
	if d.deferred {
		d.escapeInQuotes(start)
	}
}

func (d *draft) escapeInQuotes(start int) {
	part := d.text[start:]
	if bytes.IndexByte(part, '"') < 0 && bytes.IndexByte(part, '\\') < 0 {
		return
	}
	// JSON is better off in single quotes. MySQL joins strings that stand side by side.
	quote, opening, closing := byte('"'), "", ""
	if bytes.Count(part, []byte{'"'}) > 4+bytes.Count(part, []byte{'\''}) {
		quote, opening, closing = '\'', `" '`, `' "`
	}
	d.scratch = append(d.scratch[:0], part...)
	out, part, done := d.text[:start], d.scratch, 0
	out = append(out, opening...)
	for i := charset.SkipPlain(part, 0, quote); i < len(part); i = charset.SkipPlain(part, i+1, quote) {
		if part[i] == quote || part[i] == '\\' {
			out, done = append(out, part[done:i+1]...), i // so it is written twice
		}
	}
	d.text = append(append(out, part[done:]...), closing...)
}

// list is the layout of names, values or assignments for some columns of a table.
type list struct {
	table    *target
	deferred bool
	columns  []int
	// glue[k] stands before the part for columns[k], and one more after the last.
	glue   [][]byte
	buffer []byte
}

// set lays the list out, unless it is that one already. It reports whether it did.
func (l *list) set(t *target, columns []int, deferred bool) bool {
	if l.table == t && l.deferred == deferred && slices.Equal(l.columns, columns) {
		return false
	}
	l.table, l.deferred, l.columns, l.glue = t, deferred, append(l.columns[:0], columns...), l.glue[:0]
	// Each run of neighbouring columns takes one MAKE_SET.
	startsRun := func(k int) bool { return k == 0 || columns[k] != columns[k-1]+1 || columns[k]%maskBits == 0 }
	several := false
	for k := 1; k < len(columns); k++ {
		several = several || startsRun(k)
	}
	b := l.buffer[:0]
	for k := range len(columns) + 1 {
		start := len(b)
		switch {
		case !deferred:
			if k > 0 && k < len(columns) {
				b = append(b, ", "...)
			}
		case k == len(columns) && several:
			b = append(b, `"), '')), "`...)
		case k == len(columns):
			b = append(b, `"), "`...)
		case !startsRun(k):
			b = append(b, `", "`...)
		case k > 0:
			b = t.appendRun(append(b, `"), ''), NULLIF(`...), columns[k])
		case several:
			b = t.appendRun(append(b, `", CONCAT_WS(',', NULLIF(`...), columns[k])
		default:
			b = t.appendRun(append(b, `", `...), columns[k])
		}
		l.glue = append(l.glue, b[start:])
	}
	l.buffer = b
	return true
}

func (t *target) appendRun(b []byte, first int) []byte {
	b = append(append(b, "MAKE_SET("...), t.masks[first/maskBits]...)
	if shift := first % maskBits; shift > 0 {
		b = rows.AppendUint(append(b, ">>"...), uint64(shift))
	}
	return append(b, `, "`...)
}
