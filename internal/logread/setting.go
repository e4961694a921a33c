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

// The types of a user variable.
const (
	stringVariable  = 0
	realVariable    = 1
	integerVariable = 2
	decimalVariable = 4
)

// Setting returns the SET statement for an Intvar, RAND or User var event: the
// state that a statement-format change needs. Of other events it returns "".
func (r *Record) Setting() (string, error) {
	in := binlog.Cursor{Rest: r.Body()}
	var assignment string
	switch r.Event.Kind() {
	case binlog.KindIntvar:
		name := "INSERT_ID"
		if in.Uint(1) == 1 {
			name = "LAST_INSERT_ID"
		}
		assignment = fmt.Sprintf("%s = %d", name, in.Uint(8))
	case binlog.KindRand:
		assignment = fmt.Sprintf("@@RAND_SEED1 = %d, @@RAND_SEED2 = %d", in.Uint(8), in.Uint(8))
	case binlog.KindUserVar:
		assignment = "@" + literal.Name(string(in.Bytes(int(in.Uint(4))))) + " = " + variableValue(&in)
	default:
		return "", nil
	}
	if in.Short {
		return "", fmt.Errorf("%v: malformed %v event", r.Position, r.Event.Kind())
	}
	return "SET " + assignment, nil
}

func variableValue(in *binlog.Cursor) string {
	if in.Uint(1) != 0 {
		return "NULL"
	}
	kind, collation := in.Uint(1), int(in.Uint(4))
	data := in.Bytes(int(in.Uint(4)))
	switch name := charset.CollationName(collation); {
	case kind == stringVariable && name != "":
		return fmt.Sprintf("_%s %s COLLATE %s", charset.OfCollation(collation), literal.AppendHex(nil, data), literal.Name(name))
	case kind == realVariable && len(data) == 8:
		return fmt.Sprintf("%.17e", math.Float64frombits(binary.LittleEndian.Uint64(data)))
	case kind == integerVariable && len(data) == 8:
		if len(in.Rest) > 0 && in.Rest[0]&1 != 0 {
			return fmt.Sprintf("CAST(%d AS UNSIGNED)", binary.LittleEndian.Uint64(data))
		}
		return fmt.Sprint(int64(binary.LittleEndian.Uint64(data)))
	case kind == decimalVariable && len(data) > 2 && data[1] <= data[0] && len(data)-2 == rows.DecimalSize(int(data[0]), int(data[1])):
		return string(rows.AppendDecimal(nil, data[2:], int(data[0]), int(data[1])))
	default:
		in.Short = true
		return ""
	}
}
