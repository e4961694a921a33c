package catalog

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
)

// storage is a type, with its length if its name decides that.
type storage struct {
	typ    rows.Type
	length uint32
}

var (
	tinyBlob   = storage{rows.Blob, 1<<8 - 1}
	blob       = storage{rows.Blob, 1<<16 - 1}
	mediumBlob = storage{rows.Blob, 1<<24 - 1}
	longBlob   = storage{rows.Blob, math.MaxUint32}
	geometry   = storage{rows.Geometry, math.MaxUint32}
)

var storages = map[string]storage{
	"tinyint": {typ: rows.TinyInt}, "smallint": {typ: rows.SmallInt}, "mediumint": {typ: rows.MediumInt},
	"int": {typ: rows.Int}, "bigint": {typ: rows.BigInt}, "bit": {typ: rows.Bit},
	"float": {typ: rows.Float}, "double": {typ: rows.Double}, "decimal": {typ: rows.Decimal},
	"year": {typ: rows.Year}, "date": {typ: rows.Date}, "time": {typ: rows.Time},
	"datetime": {typ: rows.Datetime}, "timestamp": {typ: rows.Timestamp},
	"char": {typ: rows.Char}, "binary": {typ: rows.Char}, "varchar": {typ: rows.VarChar}, "varbinary": {typ: rows.VarChar},
	"enum": {typ: rows.Enum}, "set": {typ: rows.Set},
	"tinyblob": tinyBlob, "blob": blob, "mediumblob": mediumBlob, "longblob": longBlob,
	"tinytext": tinyBlob, "text": blob, "mediumtext": mediumBlob, "longtext": longBlob,
	"json": {rows.JSON, math.MaxUint32}, "vector": {rows.Vector, math.MaxUint32},
	"geometry": geometry, "point": geometry, "linestring": geometry, "polygon": geometry,
	"multipoint": geometry, "multilinestring": geometry, "multipolygon": geometry,
	"geomcollection": geometry, "geometrycollection": geometry,
}

func (d definition) column() (rows.Column, error) {
	s, ok := storages[d.dataType]
	if !ok {
		return rows.Column{}, fmt.Errorf("its type %s is not one of MySQL 5.5 to 9.6", d.dataType)
	}
	var labels []string
	var scale uint8
	switch s.typ {
	case rows.Decimal:
		s.length, scale = uint32(d.length), uint8(d.scale)
	case rows.Time, rows.Datetime, rows.Timestamp:
		scale = uint8(d.scale)
	case rows.Char, rows.VarChar, rows.Bit:
		s.length = uint32(d.length)
	case rows.Enum, rows.Set:
		labels = d.labels()
		s.length = labelledSize(s.typ, len(labels))
	default:
	}
	c, err := rows.NewColumn(s.typ, s.length, scale)
	c.Name, c.Nullable, c.Collation, c.Labels = d.name, d.nullable == "YES", uint16(d.collation), labels
	c.Unsigned = labels == nil && strings.Contains(d.fullType, " unsigned")
	if c.Collation == 0 && (s.typ.IsString() || s.typ == rows.Vector || labels != nil) {
		c.Collation = rows.BinaryCollation
	}
	return c, err
}

func labelledSize(t rows.Type, labels int) uint32 {
	switch {
	case t == rows.Enum:
		return uint32(min(2, 1+labels/256))
	case labels > 32:
		return 8
	default:
		return uint32(labels+7) / 8
	}
}

var (
	quotedLabel   = regexp.MustCompile(`'((?:[^']|'')*)'`)
	labelUnescape = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\0`, "\x00", `\n`, "\n", `\r`, "\r")
)

// labels reads enum('a','b'), and returns the labels in the column's character
// set. The server shows a character beyond utf8mb3 as '?'.
func (d definition) labels() (labels []string) {
	for _, match := range quotedLabel.FindAllStringSubmatch(d.fullType, -1) {
		label := labelUnescape.Replace(match[1])
		if encoded, err := charset.OfCollation(int(d.collation)).Encode(label); err == nil {
			label = encoded
		}
		labels = append(labels, label)
	}
	return labels
}
