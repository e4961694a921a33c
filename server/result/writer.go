package result

import (
	"encoding/binary"
	"errors"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/wire"
)

// Collation ids that every client knows.
const (
	CollationUTF8   = 45 // utf8mb4_general_ci
	collationBinary = 63
)

// Writer encodes the reply to one statement. It does not flush.
type Writer struct {
	To *wire.Conn
	// Status holds the SERVER_STATUS flags that end the reply.
	Status uint16
	// Warnings is the number that OK reports.
	Warnings uint8
	// Binary selects the row format of prepared statements.
	Binary bool
}

// OK reports success without a result set.
func (w Writer) OK() error {
	packet := binary.LittleEndian.AppendUint16([]byte{mysql.OK_HEADER, 0, 0}, w.Status)
	return w.To.WritePacket(append(packet, w.Warnings, 0))
}

// EOF ends a list of columns or rows.
func (w Writer) EOF() error {
	return w.To.WritePacket(binary.LittleEndian.AppendUint16([]byte{mysql.EOF_HEADER, 0, 0}, w.Status))
}

// Error reports a failure. It may also end a result set that has begun.
func (w Writer) Error(failure *mysql.MyError) error {
	packet := binary.LittleEndian.AppendUint16([]byte{mysql.ERR_HEADER}, failure.Code)
	return w.To.WritePacket(append(packet, "#"+failure.State+failure.Message...))
}

// AsMySQL returns err in the form that a client is sent.
func AsMySQL(err error) *mysql.MyError {
	if failure, ok := errors.AsType[*mysql.MyError](err); ok {
		return failure
	}
	return mysql.NewError(mysql.ER_UNKNOWN_ERROR, err.Error())
}

// Set sends a result set, or OK for nil. If its rows fail, that error is
// returned, and the caller owes the client an Error.
func (w Writer) Set(set *Set) error {
	if set == nil {
		return w.OK()
	}
	if err := w.To.WritePacket(mysql.AppendLengthEncodedInteger(nil, uint64(len(set.Columns)))); err != nil {
		return err
	}
	if err := w.Columns(set.Columns); err != nil {
		return err
	}
	rows := &RowWriter{to: w.To, binary: w.Binary, columns: set.Columns}
	rows.begin()
	for _, row := range set.Rows {
		for _, value := range row {
			rows.Value(value)
		}
		if err := rows.End(); err != nil {
			return err
		}
	}
	if set.Stream != nil {
		if err := set.Stream(rows); err != nil {
			return err
		}
	}
	return w.EOF()
}

// Columns sends column definitions and the EOF after them, or nothing for none.
func (w Writer) Columns(columns []Column) error {
	if len(columns) == 0 {
		return nil
	}
	var packet []byte
	for _, column := range columns {
		packet = column.append(packet[:0])
		if err := w.To.WritePacket(packet); err != nil {
			return err
		}
	}
	return w.EOF()
}

// notFixed is the number of decimals of a type that has no fixed number.
const notFixed = 31

const (
	signedFlags   = mysql.BINARY_FLAG | mysql.NUM_FLAG
	unsignedFlags = signedFlags | mysql.UNSIGNED_FLAG
)

var wireTypes = [...]struct {
	code, decimals byte
	flags          uint16
	length         uint32
}{
	Null:     {mysql.MYSQL_TYPE_NULL, 0, mysql.BINARY_FLAG, 0},
	Text:     {mysql.MYSQL_TYPE_VAR_STRING, notFixed, 0, 4096},
	Int:      {mysql.MYSQL_TYPE_LONGLONG, 0, signedFlags, 21},
	Uint:     {mysql.MYSQL_TYPE_LONGLONG, 0, unsignedFlags, 21},
	Int32:    {mysql.MYSQL_TYPE_LONG, 0, signedFlags, 11},
	Uint32:   {mysql.MYSQL_TYPE_LONG, 0, unsignedFlags, 11},
	Decimal:  {mysql.MYSQL_TYPE_NEWDECIMAL, 0, signedFlags, 67},
	Double:   {mysql.MYSQL_TYPE_DOUBLE, notFixed, signedFlags, 23},
	Datetime: {mysql.MYSQL_TYPE_DATETIME, 0, mysql.BINARY_FLAG, 19},
	Time:     {mysql.MYSQL_TYPE_TIME, 0, mysql.BINARY_FLAG, 10},
}

func (c Column) append(b []byte) []byte {
	for _, name := range []string{"def", "", "", "", c.Name, ""} { // catalog, schema, table, its alias, name, original name
		b = appendString(b, name)
	}
	typ, collation := wireTypes[c.Type], uint16(collationBinary)
	if c.Type == Text {
		collation = CollationUTF8
	}
	if !c.Nullable {
		typ.flags |= mysql.NOT_NULL_FLAG
	}
	const fixedPartLength = 12
	b = binary.LittleEndian.AppendUint16(append(b, fixedPartLength), collation)
	b = binary.LittleEndian.AppendUint32(b, typ.length)
	b = binary.LittleEndian.AppendUint16(append(b, typ.code), typ.flags)
	return append(b, typ.decimals+c.Scale, 0, 0)
}
