package binlog

import (
	"bytes"
	"encoding/binary"
)

// Session is the state of the connection that ran a statement, as the status
// variables of its event record it. What an event leaves out is at its default.
type Session struct {
	SQLMode uint64
	// The collations, by number, of the text, of its literals and of the server.
	Client, Connection, Server uint16
	// Zero unless they matter to the statement.
	DatabaseCollation, UTF8MB4Collation, Locale uint16
	AutoIncrementStep, AutoIncrementOffset      uint16
	TimeZone                                    []byte
	Microseconds                                uint32 // past the event's timestamp
	// UpdatedTables has bit n set if a multi-table UPDATE wrote its nth table.
	UpdatedTables uint64
	// Databases are those that the statement used, also through triggers, views
	// and functions. The server lists none if there are over 16, or if a
	// foreign key refers to one of its tables.
	Databases DatabaseList

	AutoIsNull, NoForeignKeyChecks, NoUniqueChecks bool
	// ExplicitTimestamps is explicit_defaults_for_timestamp, if it is recorded.
	ExplicitTimestamps, HasExplicitTimestamps bool
	// XID is that of an atomic DDL statement.
	XID    uint64
	HasXID bool
}

// The status variables, each written as its code and then its value.
const (
	statusOptions = iota
	statusSQLMode
	_ // a catalog, before MySQL 5.0.4
	statusAutoIncrement
	statusCollations
	statusTimeZone
	statusCatalog
	statusLocale
	statusDatabaseCollation
	statusUpdatedTables
	statusSourceLength
	statusInvoker
	statusDatabases
	statusMicroseconds
	_
	_
	statusExplicitTimestamps
	statusXID
	statusUTF8MB4Collation
	statusRequireKey
	statusEncryption
)

// DatabaseList is names that each end in a zero byte.
type DatabaseList []byte

// All yields the names.
func (l DatabaseList) All(yield func(name []byte) bool) {
	for more := true; more && len(l) > 0; {
		var name []byte
		name, l, _ = bytes.Cut(l, []byte{0})
		more = yield(name)
	}
}

// valueSizes holds the status variables whose values have a fixed size.
var valueSizes = [256]uint8{
	statusOptions: 4, statusSQLMode: 8, statusAutoIncrement: 4, statusCollations: 6, statusLocale: 2,
	statusDatabaseCollation: 2, statusUpdatedTables: 8, statusSourceLength: 4, statusMicroseconds: 3,
	statusExplicitTimestamps: 1, statusXID: 8, statusUTF8MB4Collation: 2, statusRequireKey: 1, statusEncryption: 1,
}

// variableSize measures the first status variable, its code included. As in
// MySQL, an unknown one takes up all the rest: only the code tells a value's length.
func variableSize(status []byte) int {
	if size := valueSizes[status[0]]; size > 0 {
		return min(len(status), 1+int(size))
	}
	c := Cursor{Rest: status[1:]}
	switch status[0] {
	case statusTimeZone, statusCatalog:
		c.Bytes(int(c.Uint(1)))
	case statusInvoker:
		c.Bytes(int(c.Uint(1)))
		c.Bytes(int(c.Uint(1)))
	case statusDatabases:
		const unlisted = 254
		for n := c.Uint(1); n > 0 && n != unlisted; n-- {
			c.Bytes(bytes.IndexByte(c.Rest, 0) + 1)
		}
	default:
		return len(status)
	}
	return len(status) - len(c.Rest)
}

// Session reads the status variables.
func (q Query) Session() (s Session) {
	s.AutoIncrementStep, s.AutoIncrementOffset = 1, 1
	for rest := q.Status; len(rest) > 0; {
		size := variableSize(rest)
		s.set(rest[0], rest[1:size])
		rest = rest[size:]
	}
	return s
}

func (s *Session) set(code byte, value []byte) {
	if len(value) < max(1, int(valueSizes[code])) {
		return
	}
	le := binary.LittleEndian
	switch code {
	case statusOptions:
		options := le.Uint32(value)
		s.AutoIsNull, s.NoForeignKeyChecks, s.NoUniqueChecks = options&(1<<14) != 0, options&(1<<26) != 0, options&(1<<27) != 0
	case statusSQLMode:
		s.SQLMode = le.Uint64(value)
	case statusAutoIncrement:
		s.AutoIncrementStep, s.AutoIncrementOffset = le.Uint16(value), le.Uint16(value[2:])
	case statusCollations:
		s.Client, s.Connection, s.Server = le.Uint16(value), le.Uint16(value[2:]), le.Uint16(value[4:])
	case statusTimeZone:
		s.TimeZone = value[1:]
	case statusLocale:
		s.Locale = le.Uint16(value)
	case statusDatabaseCollation:
		s.DatabaseCollation = le.Uint16(value)
	case statusUpdatedTables:
		s.UpdatedTables = le.Uint64(value)
	case statusDatabases:
		s.Databases = value[1:]
	case statusMicroseconds:
		s.Microseconds = uint32(le.Uint16(value)) | uint32(value[2])<<16
	case statusExplicitTimestamps:
		s.ExplicitTimestamps, s.HasExplicitTimestamps = value[0] != 0, true
	case statusXID:
		s.XID, s.HasXID = le.Uint64(value), true
	case statusUTF8MB4Collation:
		s.UTF8MB4Collation = le.Uint16(value)
	}
}

// Thread is the id of the connection that ran the statement.
func (q Query) Thread() uint32 { return binary.LittleEndian.Uint32(q.Fixed) }

// ErrorCode is not 0 if the statement failed after it had changed something.
func (q Query) ErrorCode() uint16 { return binary.LittleEndian.Uint16(q.Fixed[9:]) }
