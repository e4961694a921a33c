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
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/rows"
	"github.com/mysql-relay/relay/internal/rows/literal"
	"github.com/mysql-relay/relay/server/result"
)

// describer writes the Info column in the words of the server that wrote the file.
type describer struct {
	// namesAllFlags is set from 8.1 on. Older servers name only STMT_END_F.
	namesAllFlags bool
	// saysMB3 is set from 8.0.30 on, when utf8 was renamed.
	saysMB3 bool

	// Most events repeat these, so their words are kept.
	origin        gtid.Origin
	originText    string
	database, use string
}

func newDescriber(f *binlog.Format) *describer {
	return &describer{namesAllFlags: binlog.VersionAtLeast(f.ServerVersion, 8, 1, 0), saysMB3: binlog.VersionAtLeast(f.ServerVersion, 8, 0, 30)}
}

// appendInfo describes e, which is in format f. The kinds that fill a log cost no allocation.
func (d *describer) appendInfo(b []byte, f *binlog.Format, e binlog.Event) ([]byte, error) {
	switch kind := e.Kind(); {
	case kind.IsRows():
		id, flags, err := binlog.ParseRowsHead(e)
		return d.appendFlags(appendNumber(b, "table_id: ", uint64(id)), flags), err
	case kind.IsGTID():
		opening, err := f.ParseGTID(e)
		return append(d.appendGTID(append(b, "SET @@SESSION.GTID_NEXT= '"...), opening.ID), '\''), err
	case kind == binlog.KindTableMap:
		m, err := f.ParseTableMap(e)
		b = append(append(appendNumber(b, "table_id: ", uint64(m.ID)), " ("...), m.Database...)
		return append(append(append(b, '.'), m.Table...), ')'), err
	case kind == binlog.KindQuery || kind == binlog.KindExecuteLoadQuery:
		return d.appendStatement(b, f, e)
	case kind == binlog.KindXid:
		c := binlog.Cursor{Rest: f.Body(e)}
		return appendXID(append(b, "COMMIT"...), c.Uint(8)), complete(kind, &c)
	}
	text, err := d.rareInfo(f, e)
	return append(b, text...), err
}

func appendNumber(b []byte, label string, n uint64) []byte {
	return strconv.AppendUint(append(b, label...), n, 10)
}

func appendXID(b []byte, xid uint64) []byte {
	return append(appendNumber(b, " /* xid=", xid), " */"...)
}

func (d *describer) appendGTID(b []byte, id gtid.GTID) []byte {
	if id.IsZero() {
		return append(b, "ANONYMOUS"...)
	}
	if id.Origin != d.origin || d.originText == "" {
		d.origin, d.originText = id.Origin, id.Origin.String()+":"
	}
	return appendNumber(b, d.originText, uint64(id.Number))
}

func (d *describer) rareInfo(f *binlog.Format, e binlog.Event) (string, error) {
	switch e.Kind() {
	case binlog.KindPayload:
		p, err := binlog.ParsePayload(e)
		if !p.Compressed {
			return "compression='NONE'", err
		}
		return fmt.Sprintf("compression='ZSTD', decompressed_size=%d bytes", p.PlainSize), err
	case binlog.KindFormatDescription:
		return "Server ver: " + f.ServerVersion + ", Binlog ver: 4", nil
	case binlog.KindPreviousGTIDs:
		set, err := f.ParsePreviousGTIDs(e)
		return set.Lines(), err
	case binlog.KindRotate:
		next, err := f.ParseRotate(e)
		return fmt.Sprintf("%s;pos=%d", next.File, next.Offset), err
	case binlog.KindIntvar:
		name, value, err := f.ParseIntvar(e)
		return fmt.Sprintf("%s=%d", name, value), err
	case binlog.KindUserVar:
		v, err := f.ParseUserVariable(e)
		if err != nil {
			return "", err
		}
		return "@" + literal.Name(string(v.Name)) + "=" + d.value(v), nil
	}
	c := binlog.Cursor{Rest: f.Body(e)}
	text := plainFields(e.Kind(), &c)
	return text, complete(e.Kind(), &c)
}

func complete(kind binlog.Kind, c *binlog.Cursor) error {
	if c.Short {
		return fmt.Errorf("malformed %v event", kind)
	}
	return nil
}

// plainFields describes the kinds whose body is a few fields in a row.
func plainFields(kind binlog.Kind, c *binlog.Cursor) string {
	switch kind {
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

func (d *describer) appendFlags(b []byte, flags binlog.RowsFlags) []byte {
	if !d.namesAllFlags {
		flags &= binlog.StatementEnd
	}
	if flags != 0 {
		b = append(b, " flags:"...)
	}
	for bit, name := range flagNames {
		if flags&(1<<bit) != 0 {
			b = append(append(b, ' '), name...)
		}
	}
	return b
}

func (d *describer) appendStatement(b []byte, f *binlog.Format, e binlog.Event) ([]byte, error) {
	q, err := f.ParseQuery(e)
	if err != nil {
		return b, err
	}
	isLoad := e.Kind() == binlog.KindExecuteLoadQuery
	if len(q.Database) > 0 && (isLoad || e.Flags()&binlog.FlagSuppressUse == 0) {
		if string(q.Database) != d.database {
			d.database, d.use = string(q.Database), "use "+literal.Name(string(q.Database))+"; "
		}
		b = append(b, d.use...)
	}
	b = append(b, q.Text...)
	const fileIDAt = 13
	if isLoad && len(q.Fixed) >= fileIDAt+4 {
		return appendNumber(b, " ;file_id=", uint64(binary.LittleEndian.Uint32(q.Fixed[fileIDAt:]))), nil
	}
	if session := q.Session(); session.HasXID {
		return appendXID(b, session.XID), nil
	}
	return b, nil
}

func (d *describer) value(v binlog.UserVariable) string {
	switch {
	case v.Null:
		return "NULL"
	case v.Type == binlog.RealValue:
		return result.Float(math.Float64frombits(binary.LittleEndian.Uint64(v.Data))).Text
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
