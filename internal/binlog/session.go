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

// Session reads the status variables. Like MySQL, it stops at the first that it
// does not know, since only the code tells a value's length.
func (q Query) Session() Session {
	s := Session{AutoIncrementStep: 1, AutoIncrementOffset: 1}
	for c := (Cursor{Rest: q.Status}); len(c.Rest) > 0; {
		s.readVariable(&c)
	}
	return s
}

// readVariable reads one variable. One that is unknown takes up all the rest.
func (s *Session) readVariable(c *Cursor) {
	short := func() uint16 { return uint16(c.Uint(2)) }
	text := func() []byte { return c.Bytes(int(c.Uint(1))) }
	switch c.Uint(1) {
	case statusOptions:
		options := c.Uint(4)
		s.AutoIsNull, s.NoForeignKeyChecks, s.NoUniqueChecks = options&(1<<14) != 0, options&(1<<26) != 0, options&(1<<27) != 0
	case statusSQLMode:
		s.SQLMode = c.Uint(8)
	case statusAutoIncrement:
		s.AutoIncrementStep, s.AutoIncrementOffset = short(), short()
	case statusCollations:
		s.Client, s.Connection, s.Server = short(), short(), short()
	case statusTimeZone:
		s.TimeZone = text()
	case statusCatalog:
		text()
	case statusLocale:
		s.Locale = short()
	case statusDatabaseCollation:
		s.DatabaseCollation = short()
	case statusUpdatedTables:
		s.UpdatedTables = c.Uint(8)
	case statusSourceLength:
		c.Bytes(4)
	case statusInvoker:
		text()
		text()
	case statusDatabases:
		const tooManyToList = 254
		for n := c.Uint(1); n > 0 && n != tooManyToList; n-- {
			c.Bytes(bytes.IndexByte(c.Rest, 0) + 1)
		}
	case statusMicroseconds:
		s.Microseconds = uint32(c.Uint(3))
	case statusExplicitTimestamps:
		s.ExplicitTimestamps, s.HasExplicitTimestamps = c.Uint(1) != 0, true
	case statusXID:
		s.XID, s.HasXID = c.Uint(8), true
	case statusUTF8MB4Collation:
		s.UTF8MB4Collation = short()
	case statusRequireKey, statusEncryption:
		c.Bytes(1)
	default:
		c.Rest = nil
	}
}

// Thread is the id of the connection that ran the statement.
func (q Query) Thread() uint32 { return binary.LittleEndian.Uint32(q.Fixed) }

// ErrorCode is not 0 if the statement failed after it had changed something.
func (q Query) ErrorCode() uint16 { return binary.LittleEndian.Uint16(q.Fixed[9:]) }
