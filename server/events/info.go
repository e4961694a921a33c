package events

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// describer writes the Info column in the words of the server that wrote the file.
type describer struct {
	// namesAllFlags is set from 8.1 on. Older servers name only STMT_END_F.
	namesAllFlags bool
	// saysMB3 is set from 8.0.30 on, when utf8 was renamed.
	saysMB3 bool
}

func newDescriber(f *binlog.Format) describer {
	return describer{namesAllFlags: binlog.VersionAtLeast(f.ServerVersion, 8, 1, 0), saysMB3: binlog.VersionAtLeast(f.ServerVersion, 8, 0, 30)}
}

// info describes e, which is in format f.
func (d describer) info(f *binlog.Format, e binlog.Event) (string, error) {
	switch kind := e.Kind(); {
	case kind.IsRows():
		id, flags, err := binlog.ParseRowsHead(e)
		return "table_id: " + strconv.FormatUint(uint64(id), 10) + d.flags(flags), err
	case kind.IsGTID():
		opening, err := f.ParseGTID(e)
		if opening.ID.IsZero() {
			return "SET @@SESSION.GTID_NEXT= 'ANONYMOUS'", err
		}
		return "SET @@SESSION.GTID_NEXT= '" + opening.ID.String() + "'", err
	case kind == binlog.KindTableMap:
		m, err := f.ParseTableMap(e)
		return "table_id: " + strconv.FormatUint(uint64(m.ID), 10) + " (" + string(m.Database) + "." + string(m.Table) + ")", err
	case kind == binlog.KindQuery || kind == binlog.KindExecuteLoadQuery:
		return statement(f, e)
	case kind == binlog.KindPayload:
		p, err := binlog.ParsePayload(e)
		if !p.Compressed {
			return "compression='NONE'", err
		}
		return fmt.Sprintf("compression='ZSTD', decompressed_size=%d bytes", p.PlainSize), err
	case kind == binlog.KindFormatDescription:
		return "Server ver: " + f.ServerVersion + ", Binlog ver: 4", nil
	case kind == binlog.KindPreviousGTIDs:
		set, err := f.ParsePreviousGTIDs(e)
		return set.Lines(), err
	case kind == binlog.KindRotate:
		next, err := f.ParseRotate(e)
		return fmt.Sprintf("%s;pos=%d", next.File, next.Offset), err
	case kind == binlog.KindIntvar:
		name, value, err := f.ParseIntvar(e)
		return fmt.Sprintf("%s=%d", name, value), err
	case kind == binlog.KindUserVar:
		v, err := f.ParseUserVariable(e)
		if err != nil {
			return "", err
		}
		return "@" + literal.Name(string(v.Name)) + "=" + d.value(v), nil
	}
	c := binlog.Cursor{Rest: f.Body(e)}
	text := plainFields(e.Kind(), &c)
	if c.Short {
		return "", fmt.Errorf("malformed %v event", e.Kind())
	}
	return text, nil
}

// plainFields describes the kinds whose body is a few fields in a row.
func plainFields(kind binlog.Kind, c *binlog.Cursor) string {
	switch kind {
	case binlog.KindXid:
		return "COMMIT /* xid=" + strconv.FormatUint(c.Uint(8), 10) + " */"
	case binlog.KindRand:
		return fmt.Sprintf("rand_seed1=%d,rand_seed2=%d", c.Uint(8), c.Uint(8))
	case binlog.KindRowsQuery:
		c.Bytes(1) // a length that is cut to one byte
		return "# " + string(untilNUL(c.Rest))
	case binlog.KindBeginLoadQuery, binlog.KindAppendBlock:
		id := c.Uint(4)
		return fmt.Sprintf(";file_id=%d;block_len=%d", id, len(c.Rest))
	case binlog.KindDeleteFile:
		return fmt.Sprintf(";file_id=%d", c.Uint(4))
	case binlog.KindXAPrepare:
		onePhase, format, global, branch := c.Uint(1) != 0, int32(c.Uint(4)), c.Uint(4), c.Uint(4)
		xid := fmt.Sprintf("X'%x',X'%x',%d", c.Bytes(int(global)), c.Bytes(int(branch)), format)
		if onePhase {
			return "XA COMMIT " + xid + " ONE PHASE"
		}
		return "XA PREPARE " + xid
	case binlog.KindIncident:
		text := fmt.Sprintf("#%d (LOST_EVENTS)", c.Uint(2))
		if message := c.Bytes(int(c.Uint(1))); len(message) > 0 {
			text += ": " + string(message)
		}
		return text
	case binlog.KindViewChange:
		const viewIDSize = 40
		return "view_id=" + string(untilNUL(c.Bytes(viewIDSize)))
	case binlog.KindIgnorable:
		return "# Unrecognized ignorable event"
	default:
		return ""
	}
}

func untilNUL(b []byte) []byte {
	b, _, _ = bytes.Cut(b, []byte{0})
	return b
}

var flagNames = []string{"STMT_END_F", "NO_FOREIGN_KEY_CHECKS_F", "RELAXED_UNIQUE_CHECKS_F", "COMPLETE_ROWS_F", "USE_SQL_FOREIGN_KEY_F"}

func (d describer) flags(flags binlog.RowsFlags) string {
	if !d.namesAllFlags {
		flags &= binlog.StatementEnd
	}
	if flags == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString(" flags:")
	for bit, name := range flagNames {
		if flags&(1<<bit) != 0 {
			text.WriteString(" " + name)
		}
	}
	return text.String()
}

func statement(f *binlog.Format, e binlog.Event) (string, error) {
	q, err := f.ParseQuery(e)
	if err != nil {
		return "", err
	}
	text, isLoad := string(q.Text), e.Kind() == binlog.KindExecuteLoadQuery
	if len(q.Database) > 0 && (isLoad || e.Flags()&binlog.FlagSuppressUse == 0) {
		text = "use " + literal.Name(string(q.Database)) + "; " + text
	}
	const fileIDAt = 13
	if isLoad && len(q.Fixed) >= fileIDAt+4 {
		return fmt.Sprintf("%s ;file_id=%d", text, binary.LittleEndian.Uint32(q.Fixed[fileIDAt:])), nil
	}
	if session := q.Session(); session.HasXID {
		return fmt.Sprintf("%s /* xid=%d */", text, session.XID), nil
	}
	return text, nil
}

func (d describer) value(v binlog.UserVariable) string {
	switch {
	case v.Null:
		return "NULL"
	case v.Type == binlog.RealValue:
		return realNumber(math.Float64frombits(binary.LittleEndian.Uint64(v.Data)))
	case v.Type == binlog.IntegerValue && v.Unsigned:
		return strconv.FormatUint(binary.LittleEndian.Uint64(v.Data), 10)
	case v.Type == binlog.IntegerValue:
		return strconv.FormatInt(int64(binary.LittleEndian.Uint64(v.Data)), 10)
	case v.Type == binlog.DecimalValue && len(v.Data)-2 == rows.DecimalSize(int(v.Data[0]), int(v.Data[1])):
		return string(rows.AppendDecimal(nil, v.Data[2:], int(v.Data[0]), int(v.Data[1])))
	case v.Type != binlog.StringValue || charset.CollationName(v.Collation) == "":
		return "???"
	}
	digits, collation := `""`, charset.CollationName(v.Collation)
	if len(v.Data) > 0 {
		digits = fmt.Sprintf("0x%X", v.Data)
	}
	if rest, isOldName := strings.CutPrefix(collation, "utf8_"); isOldName && d.saysMB3 {
		collation = "utf8mb3_" + rest
	}
	set, _, _ := strings.Cut(collation, "_")
	return "_" + set + " " + digits + " COLLATE " + collation
}

// realNumber writes the shortest digits that give f back, with an exponent
// where MySQL uses one.
func realNumber(f float64) string {
	const mostPlaces = 15
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
	power, _ := strconv.Atoi(exponent)
	if power >= -mostPlaces && (power < mostPlaces || f != math.Trunc(f)) {
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	return digits + "e" + strconv.Itoa(power)
}
