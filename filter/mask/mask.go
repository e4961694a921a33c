// Package mask replaces the values of a column: with NULL, with a constant, or
// with a keyed hash. What it returns always fits the column.
package mask

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/encode"
)

// Rule is a way to hide values, not yet tied to a column.
type Rule struct {
	bind func(c *rows.Column) (replacer, error)
}

// replacer gives the value that stands for another, which is not Absent.
type replacer func(v rows.Value) rows.Value

// Mask is a Rule bound to a column. It is not safe for concurrent use.
type Mask struct{ replace replacer }

// Bind fails if the column cannot hold what the rule gives.
func (r Rule) Bind(c *rows.Column) (*Mask, error) {
	replace, err := r.bind(c)
	if err != nil {
		return nil, fmt.Errorf("column %s cannot be masked so: %w", c.Name, err)
	}
	return &Mask{replace}, nil
}

// Apply returns the value that stands for v. Its bytes are valid until the next
// call. An Absent value stays so, and a Diff is replaced whole.
func (m *Mask) Apply(v rows.Value) rows.Value {
	if v.State == rows.Absent {
		return v
	}
	return m.replace(v)
}

func fixed(v rows.Value) replacer { return func(rows.Value) rows.Value { return v } }

// Null replaces every value with NULL.
func Null() Rule {
	return Rule{func(c *rows.Column) (replacer, error) {
		if !c.Nullable {
			return nil, errors.New("it is NOT NULL; use a hash or a constant")
		}
		return fixed(rows.Value{State: rows.Null}), nil
	}}
}

// Omit leaves the column out of every row, so that a replica computes it.
func Omit() Rule {
	return Rule{func(*rows.Column) (replacer, error) { return fixed(rows.Value{State: rows.Absent}), nil }}
}

// Constant replaces every value, NULL included, with the one that text spells
// in UTF-8: a number, a date, a string, labels or a JSON document.
func Constant(text string) Rule {
	return Rule{func(c *rows.Column) (replacer, error) {
		spelled, err := spell(c, text)
		if err != nil {
			return nil, err
		}
		data, err := encode.Value([]byte{}, c, []byte(spelled))
		return fixed(rows.Value{Data: data, State: rows.Present}), err
	}}
}

// spell returns a constant as encode.Value takes it.
func spell(c *rows.Column, text string) (string, error) {
	set := charset.OfCollation(int(c.Collation))
	switch c.Type {
	case rows.Geometry, rows.Vector, rows.TypedArray:
		return "", fmt.Errorf("a column of type %v takes only the null mask", c.Type)
	case rows.Date, rows.Datetime:
		if m, ok := encode.Moment([]byte(text), c.Type); ok && m.Day != 0 && !m.InCalendar() {
			return "", errors.New("the constant is a date that does not exist")
		}
		return text, nil
	case rows.Enum:
		i, err := labelIndex(c, set, text)
		return strconv.Itoa(i + 1), err
	case rows.Set:
		var members uint64
		for label := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			i, err := labelIndex(c, set, label)
			if err != nil {
				return "", err
			}
			members |= 1 << i
		}
		return strconv.FormatUint(members, 10), nil
	case rows.Char, rows.VarChar, rows.Blob:
		if set == charset.Binary {
			return text, nil
		}
		if c.Type == rows.Char {
			text = strings.TrimRight(text, " ")
		}
		if room := characters(c, set); c.Type != rows.Blob && utf8.RuneCountInString(text) > room {
			return "", fmt.Errorf("the constant is longer than its %d characters", room)
		}
		return set.Encode(text)
	default:
		return text, nil
	}
}

func labelIndex(c *rows.Column, set charset.Charset, label string) (int, error) {
	encoded, err := set.Encode(label)
	i := slices.Index(c.Labels, encoded)
	if err != nil || i < 0 {
		return 0, fmt.Errorf("%q is not one of its labels", label)
	}
	return i, nil
}

// characters returns how many ASCII characters a string column holds.
func characters(c *rows.Column, set charset.Charset) int {
	if c.Type == rows.Blob {
		return int(c.Length) / set.MinBytes()
	}
	return int(c.Length) / set.MaxBytes()
}
