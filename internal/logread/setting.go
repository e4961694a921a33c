package logread

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// Setting returns the SET statement for an Intvar, RAND or User var event: the
// state that a statement-format change needs. Of other events it returns "".
func (r *Record) Setting() (string, error) {
	in := binlog.Cursor{Rest: r.Body()}
	var assignment string
	switch r.Event.Kind() {
	case binlog.KindIntvar:
		name, value, err := r.Format.ParseIntvar(r.Event)
		assignment, in.Short = fmt.Sprintf("%s = %d", name, value), err != nil
	case binlog.KindRand:
		assignment = fmt.Sprintf("@@RAND_SEED1 = %d, @@RAND_SEED2 = %d", in.Uint(8), in.Uint(8))
	case binlog.KindUserVar:
		v, err := r.Format.ParseUserVariable(r.Event)
		value := variableValue(v)
		assignment, in.Short = "@"+literal.Name(string(v.Name))+" = "+value, err != nil || value == ""
	default:
		return "", nil
	}
	if in.Short {
		return "", fmt.Errorf("%v: malformed %v event", r.Position, r.Event.Kind())
	}
	return "SET " + assignment, nil
}

// variableValue returns "" for a value that it cannot write.
func variableValue(v binlog.UserVariable) string {
	switch name, data := charset.CollationName(v.Collation), v.Data; {
	case v.Null:
		return "NULL"
	case v.Type == binlog.StringValue && name != "":
		return fmt.Sprintf("_%s %s COLLATE %s", charset.OfCollation(v.Collation), literal.AppendHex(nil, data), literal.Name(name))
	case v.Type == binlog.RealValue:
		return fmt.Sprintf("%.17e", math.Float64frombits(binary.LittleEndian.Uint64(data)))
	case v.Type == binlog.IntegerValue && v.Unsigned:
		return fmt.Sprintf("CAST(%d AS UNSIGNED)", binary.LittleEndian.Uint64(data))
	case v.Type == binlog.IntegerValue:
		return fmt.Sprint(int64(binary.LittleEndian.Uint64(data)))
	case v.Type == binlog.DecimalValue && len(data)-2 == rows.DecimalSize(int(data[0]), int(data[1])):
		return string(rows.AppendDecimal(nil, data[2:], int(data[0]), int(data[1])))
	default:
		return ""
	}
}
