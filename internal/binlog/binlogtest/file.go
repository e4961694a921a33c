// Package binlogtest builds binlog files for tests of code that needs their
// framing but not real rows.
package binlogtest

import (
	"bytes"
	"encoding/binary"

	"github.com/google/uuid"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

// Server returns a uuid that is easy to tell from others.
func Server(n byte) uuid.UUID { return uuid.UUID(bytes.Repeat([]byte{n * 0x11}, 16)) }

// ID returns a GTID of Server(server).
func ID(server byte, n gtid.Number) gtid.GTID {
	return gtid.GTID{Origin: gtid.Origin{UUID: Server(server)}, Number: n}
}

// Range returns the GTIDs first to last of Server(server).
func Range(server byte, first, last gtid.Number) gtid.Set {
	var set gtid.Set
	for n := first; n <= last; n++ {
		set.Add(ID(server, n))
	}
	return set
}

// File is a binlog file that grows.
type File struct {
	Name   string
	Bytes  []byte
	Format binlog.Format
	// Time goes into the headers of the events that are added next.
	Time uint32
}

// NewFile starts a file as MySQL 8.4 does. Files made at different times have
// different fingerprints.
func NewFile(name string, created uint32, previous gtid.Set) *File {
	f := &File{Name: name, Bytes: []byte(binlog.Magic), Format: binlog.Format{Checksum: true}, Time: created}
	version := make([]byte, 50)
	copy(version, "8.4.2")
	const algorithmCRC32 = 1
	description := f.Add(binlog.KindFormatDescription, []byte{4, 0}, version, binary.LittleEndian.AppendUint32(nil, created),
		[]byte{binlog.HeaderSize}, make([]byte, 42), []byte{algorithmCRC32})
	var err error
	if f.Format, err = binlog.ParseFormat(description); err != nil {
		panic(err)
	}
	f.Add(binlog.KindPreviousGTIDs, previous.AppendEncoded(nil))
	return f
}

// End is where the next event goes.
func (f *File) End() binlog.Offset { return binlog.Offset(len(f.Bytes)) }

// Add appends an event.
func (f *File) Add(kind binlog.Kind, body ...[]byte) binlog.Event {
	start := len(f.Bytes)
	f.Bytes = f.Format.AppendEvent(f.Bytes, binlog.Header{Timestamp: f.Time, Kind: kind, ServerID: 1}, body...)
	e := binlog.Event(f.Bytes[start:])
	e.SetLogPos(f.End())
	f.Format.Seal(e)
	return e
}

// GTID opens a transaction that claims to be length bytes long.
func (f *File) GTID(id gtid.GTID, length uint16) {
	kind := binlog.KindGTID
	if id.IsZero() {
		kind = binlog.KindAnonymousGTID
	}
	f.Add(kind, []byte{0}, id.UUID[:], binary.LittleEndian.AppendUint64(nil, uint64(id.Number)),
		make([]byte, 17+7), binary.LittleEndian.AppendUint16([]byte{0xfc}, length))
}

// Query appends a statement with no default database.
func (f *File) Query(text string) { f.Add(binlog.KindQuery, make([]byte, 14), []byte(text)) }

// Transaction appends one with a rows event for each of the given body sizes.
func (f *File) Transaction(id gtid.GTID, rows ...int) {
	f.GTID(id, 0)
	f.Query("BEGIN")
	for _, size := range rows {
		f.Add(binlog.KindWriteRows, bytes.Repeat([]byte{byte(id.Number) | 1}, size))
	}
	f.Add(binlog.KindXid, make([]byte, 8))
}

// Rotate closes the file.
func (f *File) Rotate(next string) {
	f.Add(binlog.KindRotate, binary.LittleEndian.AppendUint64(nil, uint64(binlog.FirstOffset)), []byte(next))
}

// Events returns the events from offset on.
func (f *File) Events(offset binlog.Offset) []binlog.Event {
	var events []binlog.Event
	for rest := binlog.Event(f.Bytes[offset:]); len(rest) > 0; rest = rest[rest.Size():] {
		events = append(events, rest[:rest.Size()])
	}
	return events
}
