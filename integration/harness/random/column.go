// Package random makes seeded tables of every column type, and changes to them.
package random

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/mysql-relay/relay/integration/harness"
)

// Session lets the server take all the values that this package makes. Its time
// zone is neither UTC nor anyone's default.
const Session = "SET NAMES utf8mb4, time_zone = '+05:45', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'"

// Column is a column's type and a source of values for it.
type Column struct {
	Name, Type string
	// Value returns an SQL expression that is not NULL.
	Value func() string
	// Keyable is set if the column can be in a primary key as it is.
	Keyable   bool
	Generated bool
}

// Source draws columns and values.
type Source struct {
	*rand.Rand
	Version harness.Version
}

// New returns a Source for a server of the given version.
func New(seed uint64, version harness.Version) *Source {
	return &Source{rand.New(rand.NewPCG(seed, 1)), version}
}

// Pick returns one of the choices.
func Pick[T any](s *Source, choices ...T) T { return choices[s.IntN(len(choices))] }

// Columns returns a column of each type, with parameters drawn afresh.
func (s *Source) Columns() []Column {
	columns := []Column{
		s.decimal(), s.decimal(), s.bit(), s.float(), s.double(),
		{Type: "YEAR", Keyable: true, Value: func() string { return Pick(s, "0", "1901", "2155", strconv.Itoa(1901+s.IntN(255))) }},
		{Type: "DATE", Keyable: true, Value: func() string { return "'" + s.date() + "'" }},
		s.datetime(), s.timestamp(), s.time(),
		s.text("CHAR", Pick(s, 1, 20, 255)), s.text("VARCHAR", Pick(s, 5, 63, 300)), s.text("VARCHAR", 40),
		s.text(Pick(s, "TINYTEXT", "TEXT"), 0), s.text(Pick(s, "MEDIUMTEXT", "LONGTEXT"), 0),
		s.binary("BINARY(6)", 6), s.binary("VARBINARY(300)", 300), s.binary(Pick(s, "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB"), 255),
		s.enum(), s.set(),
		{Type: "JSON", Value: func() string { return s.Document() }},
		{Type: "GEOMETRY", Value: func() string {
			return fmt.Sprintf(Pick(s, "ST_GeomFromText('POINT(%v %v)', 4326)", "ST_GeomFromText('LINESTRING(0 0,%v %v)')"), s.Float64()*90, s.Float64()*90)
		}},
	}
	for i, name := range []string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"} {
		bits := []int{8, 16, 24, 32, 64}[i]
		columns = append(columns,
			Column{Type: name, Keyable: true, Value: func() string {
				return fmt.Sprint(Pick(s, math.MinInt64, math.MaxInt64, -1, 0, int64(s.Uint64())) >> (64 - bits))
			}},
			Column{Type: name + " UNSIGNED", Keyable: true, Value: func() string { return fmt.Sprint(Pick(s, math.MaxUint64, 0, s.Uint64()) >> (64 - bits)) }})
	}
	if s.Version == harness.MySQL96 {
		columns = append(columns, Column{Type: "VECTOR(3)", Value: func() string {
			return fmt.Sprintf("STRING_TO_VECTOR('[%v,%v,1]')", s.Float32(), -s.Float32())
		}})
	}
	return columns
}

func (s *Source) digits(n int) string {
	digits := make([]byte, n)
	for i := range digits {
		digits[i] = Pick(s, '0', '9', byte('0'+s.IntN(10)))
	}
	return string(digits)
}

func (s *Source) decimal() Column {
	precision := 1 + s.IntN(65)
	scale := s.IntN(min(30, precision) + 1)
	return Column{Type: fmt.Sprintf("DECIMAL(%d,%d)", precision, scale), Keyable: true, Value: func() string {
		n, _ := new(big.Rat).SetString(Pick(s, "0", "-0") + s.digits(s.IntN(precision-scale+1)) + "." + s.digits(scale) + "0")
		return n.FloatString(scale)
	}}
}

func (s *Source) bit() Column {
	bits := Pick(s, 1, 8, 17, 64)
	return Column{Type: fmt.Sprintf("BIT(%d)", bits), Keyable: true, Value: func() string {
		return fmt.Sprint(Pick(s, math.MaxUint64, s.Uint64()) >> (64 - bits))
	}}
}

func (s *Source) float() Column {
	return Column{Type: Pick(s, "FLOAT", "FLOAT", "FLOAT(12,3)"), Keyable: true, Value: func() string {
		anyFinite := math.Float32frombits(s.Uint32() &^ (1 << 23))
		return fmt.Sprintf("%.17e", float64(Pick(s, anyFinite, anyFinite, 0.1, 0, float32(math.Copysign(0, -1)), math.MaxFloat32, 1e-45, 7.038531e-26, s.Float32()*1000)))
	}}
}

func (s *Source) anyDouble() string {
	anyFinite := math.Float64frombits(s.Uint64() &^ (1 << 52))
	return fmt.Sprintf("%.17e", Pick(s, anyFinite, s.Float64(), 0.1, 1, 0, math.Copysign(0, -1), -math.MaxFloat64, 5e-324))
}

func (s *Source) double() Column { return Column{Type: "DOUBLE", Keyable: true, Value: s.anyDouble} }

func (s *Source) date() string {
	return Pick(s, "0000-00-00", "2024-02-00", "2023-02-31", "9999-12-31", fmt.Sprintf("%04d-%02d-%02d", s.IntN(10000), 1+s.IntN(12), 1+s.IntN(28)))
}

func (s *Source) clock(hours, scale int) string {
	return strings.TrimSuffix(fmt.Sprintf("%02d:%02d:%02d.%s", s.IntN(hours), Pick(s, 0, s.IntN(60)), Pick(s, 0, s.IntN(60)), s.digits(scale)), ".")
}

func (s *Source) datetime() Column {
	scale := s.IntN(7)
	return Column{Type: fmt.Sprintf("DATETIME(%d)", scale), Keyable: true, Value: func() string { return "'" + s.date() + " " + s.clock(24, scale) + "'" }}
}

func (s *Source) timestamp() Column {
	scale := s.IntN(7)
	return Column{Type: fmt.Sprintf("TIMESTAMP(%d)", scale), Keyable: true, Value: func() string {
		return Pick(s, "0", "'1970-01-01 05:45:01'", "'2038-01-19 08:59:07'", fmt.Sprintf("'%d-03-27 %s'", 1971+s.IntN(66), s.clock(24, scale)))
	}}
}

func (s *Source) time() Column {
	scale := s.IntN(7)
	return Column{Type: fmt.Sprintf("TIME(%d)", scale), Keyable: true, Value: func() string {
		return "'" + Pick(s, "", "-") + Pick(s, "838:59:59", s.clock(838, scale), s.clock(1, scale)) + "'"
	}}
}

// hazards are pieces of text that break careless quoting or comparing.
var hazards = []string{
	"a", "A", "a ", " ", "é", "e", "ß", "'", `"`, "`", `\`, `\'`, "~", "%", "\x00", "\r\n", "\n", "\t", "\x1a", "\x1b[2J", "\u0081", "€",
	"運", "癭", "Ж", "🧦", "NULL", "';DROP TABLE t;-- ", `\! false`, "*/", "/*", "\nDELIMITER a\n", "?", "@x",
}

// String returns a string literal of hazards.
func (s *Source) String() string {
	var text strings.Builder
	for range Pick(s, 0, 1, 1, 2, 6) {
		text.WriteString(Pick(s, hazards...))
	}
	return Literal(text.String())
}

// Literal returns text in a form that needs no quoting.
func Literal(text string) string { return "_utf8mb4 X'" + hex.EncodeToString([]byte(text)) + "'" }

func (s *Source) text(name string, length int) Column {
	if length > 0 {
		name += fmt.Sprintf("(%d)", length)
	}
	set := Pick(s, "utf8mb4", "utf8mb4", "utf8mb4 COLLATE utf8mb4_bin", "utf8", "latin1", "latin1", "ascii", "cp1251", "gbk", "sjis", "big5",
		"ujis", "swe7", "dec8", "ucs2", "utf16", "utf16le", "utf32", "gb18030")
	return Column{Type: name + " CHARACTER SET " + set, Keyable: length > 0 && length < 100, Value: s.String}
}

func (s *Source) binary(name string, length int) Column {
	return Column{Type: name, Keyable: length < 100, Value: func() string {
		data := make([]byte, Pick(s, 0, 1, 3, s.IntN(length+1)))
		for i := range data {
			data[i] = Pick(s, 0, ' ', 'x', '\\', '\'', byte(s.Uint32()))
		}
		return "X'" + hex.EncodeToString(data) + "'"
	}}
}

func labels(n int) string {
	labels := make([]string, n)
	for i := range labels {
		labels[i] = fmt.Sprintf("'l%d'", i)
	}
	return strings.Join(labels, ",")
}

func (s *Source) enum() Column {
	list := Pick(s, `'new','paid','it''s'`, `'3','1','2'`, `'','é','a\\b'`, labels(300))
	count := strings.Count(list, ",") + 1
	return Column{Type: "ENUM(" + list + ") CHARACTER SET " + Pick(s, "utf8mb4", "latin1", "utf16"), Keyable: true, Value: func() string {
		return strconv.Itoa(s.IntN(count + 1))
	}}
}

func (s *Source) set() Column {
	count := Pick(s, 1, 9, 20, 33, 64)
	return Column{Type: "SET(" + labels(count) + ") CHARACTER SET " + Pick(s, "utf8mb4", "ucs2"), Value: func() string {
		return fmt.Sprint(Pick(s, 0, math.MaxUint64, s.Uint64()) >> (64 - count))
	}}
}

// Document returns an expression of type JSON.
func (s *Source) Document() string {
	return Pick(s,
		"JSON_EXTRACT(JSON_ARRAY("+s.element(0)+"), '$[0]')",
		fmt.Sprintf("JSON_OBJECT('pad', REPEAT('p', %d), 'n', 1, 'list', JSON_ARRAY(1, 2, 'three', 70000), 'x', %s)", Pick(s, 200, 200, 200, 70_000), s.element(2)),
		`CAST('{"pad": "pppppppppppppppppppppppppppppppppppppppppppp", "n": 1.5, "list": [1, "a\\"b\\\\", {}], "x": null}' AS JSON)`)
}

func (s *Source) element(depth int) string {
	if depth > 0 && s.IntN(2) == 0 {
		return fmt.Sprintf(Pick(s, "JSON_ARRAY(%[2]s, %[3]s)%.0[1]s", "JSON_OBJECT(%s, %s, 'k', %s)"), s.String(), s.element(depth-1), s.element(depth-1))
	}
	return Pick(s, "NULL", "TRUE", "-40000", "-9223372036854775808", "CAST(5 AS DECIMAL)", "5000000000", "18446744073709551615", "CAST(7 AS UNSIGNED)", s.anyDouble(), s.String(), s.String(),
		"1.50", "-123456789012345678901234567890.5", "DATE '2024-02-29'", "TIME '-12:00:00.5'", "TIMESTAMP '2024-02-29 12:00:00'", "_binary X'00ff'")
}
