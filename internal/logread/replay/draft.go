package replay

import (
	"bytes"
	"strconv"
)

// draft is a statement that remembers which of its parts assign which column.
//
// MySQL refuses a value for a generated column, and the log does not mark such
// columns. So where nothing else tells, the script asks information_schema as it
// runs, and lets MAKE_SET pick the parts to keep:
//
//	SET @sql = CONCAT("UPDATE t SET ", MAKE_SET(@assignable1, "a=1", "b=2"), " WHERE id=7");
//	PREPARE relay FROM @sql; EXECUTE relay;
type draft struct {
	text   []byte
	items  []item
	inList bool

	out          []byte
	needsEscapes bool
}

// item is one element of a list of names, of values or of assignments.
type item struct {
	column     int
	start, end int
	opensList  bool
}

func (d *draft) reset() { d.text, d.items, d.inList = d.text[:0], d.items[:0], false }

func (d *draft) write(text string) { d.text = append(d.text, text...) }

// item starts an element, which lasts until the next or the end of the list.
func (d *draft) item(column int) {
	opens := !d.inList
	if d.inList {
		d.endList(", ")
	}
	d.items, d.inList = append(d.items, item{column: column, start: len(d.text), opensList: opens}), true
}

func (d *draft) endList(then string) {
	if d.inList {
		d.items[len(d.items)-1].end, d.inList = len(d.text), false
	}
	d.write(then)
}

func (d *draft) plain() []byte {
	d.write(";\n")
	return d.text
}

func (d *draft) deferred(t *target) []byte {
	d.needsEscapes = bytes.IndexByte(d.text, '"') >= 0 || bytes.IndexByte(d.text, '\\') >= 0
	d.out = append(d.out[:0], "SET @sql = CONCAT("...)
	out, done := d.out, 0
	for rest := d.items; len(rest) > 0; {
		n := 1
		for n < len(rest) && !rest[n].opensList {
			n++
		}
		out = append(d.appendInQuotes(out, done, rest[0].start), ", "...)
		out = append(d.appendList(out, t, rest[:n]), ", "...)
		done, rest = rest[n-1].end, rest[n:]
	}
	d.out = append(d.appendInQuotes(out, done, len(d.text)), ");\nPREPARE relay FROM @sql; EXECUTE relay;\n"...)
	return d.out
}

// appendList writes one MAKE_SET for each run of neighbouring columns.
func (d *draft) appendList(out []byte, t *target, list []item) []byte {
	run := func(list []item) []item {
		n := 1
		for n < len(list) && list[n].column == list[0].column+n && list[n].column%maskBits != 0 {
			n++
		}
		return list[:n]
	}
	if len(run(list)) == len(list) {
		return d.appendRun(out, t, list)
	}
	out = append(out, "CONCAT_WS(','"...)
	for len(list) > 0 {
		items := run(list)
		out, list = append(d.appendRun(append(out, ", NULLIF("...), t, items), ", '')"...), list[len(items):]
	}
	return append(out, ')')
}

func (d *draft) appendRun(out []byte, t *target, run []item) []byte {
	out = append(append(out, "MAKE_SET("...), t.mask(run[0].column)...)
	if shift := run[0].column % maskBits; shift > 0 {
		out = strconv.AppendInt(append(out, ">>"...), int64(shift), 10)
	}
	for _, it := range run {
		out = d.appendInQuotes(append(out, ", "...), it.start, it.end)
	}
	return append(out, ')')
}

// appendInQuotes writes a part of the text as a string. Double quotes spare its
// own single ones.
func (d *draft) appendInQuotes(dst []byte, start, end int) []byte {
	dst = append(dst, '"')
	for ; d.needsEscapes; start++ {
		i := start
		for i < end && d.text[i] != '"' && d.text[i] != '\\' {
			i++
		}
		if i == end {
			break
		}
		dst, start = append(append(dst, d.text[start:i]...), d.text[i], d.text[i]), i
	}
	return append(append(dst, d.text[start:end]...), '"')
}
