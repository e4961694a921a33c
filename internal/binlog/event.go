// Package binlog reads and builds MySQL's binary log events. Events stay
// bytes; each parser reads only the fields that its callers need.
//
//	offset 0     4     5          9     13       17     19
//	       time  kind  server id  size  log_pos  flags  body  [CRC32]
package binlog

import (
	"encoding/binary"
	"fmt"
)

const (
	// Magic opens every binlog file.
	Magic = "\xfebin"
	// FirstOffset is where a file's first event starts.
	FirstOffset Offset = 4
	// HeaderSize is the length of every event's header.
	HeaderSize = 19
	// ChecksumSize is the length of the CRC that ends a checksummed event.
	ChecksumSize = 4
	// MaxEventSize is above what MySQL can send: 1 GiB and a header.
	MaxEventSize = 1<<30 + 1<<20
)

// Offset counts bytes from the start of a binlog file.
type Offset int64

// Position is a coordinate in the primary's log.
type Position struct {
	File   string
	Offset Offset
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Offset) }

// ServerID is MySQL's server_id.
type ServerID uint32

// Flags are the bits of an event's header.
type Flags uint16

// The header flags that the relay reads or sets.
const (
	FlagInUse       Flags = 0x01 // on the format description of a file that is open
	FlagSuppressUse Flags = 0x08
	FlagArtificial  Flags = 0x20
	FlagIgnorable   Flags = 0x80
)

// Event is one event, header first. The methods that read the header work on
// any slice of at least HeaderSize bytes that starts at an event.
type Event []byte

// ParseEvent checks that b is exactly one event.
func ParseEvent(b []byte) (Event, error) {
	if len(b) < HeaderSize {
		return nil, fmt.Errorf("%d bytes are too few for an event", len(b))
	}
	if size := Event(b).Size(); size != len(b) {
		return nil, fmt.Errorf("an event of %d bytes gives its size as %d", len(b), size)
	}
	return b, nil
}

// Timestamp is when the event's statement began, in Unix seconds.
func (e Event) Timestamp() uint32 { return binary.LittleEndian.Uint32(e) }

// Kind is the event's type.
func (e Event) Kind() Kind { return Kind(e[4]) }

// ServerID is the server on which the event first happened.
func (e Event) ServerID() ServerID { return ServerID(binary.LittleEndian.Uint32(e[5:])) }

// Size is the length of the whole event.
func (e Event) Size() int { return int(binary.LittleEndian.Uint32(e[9:])) }

// LogPos is the low 32 bits of the offset at which the event ends.
func (e Event) LogPos() uint32 { return binary.LittleEndian.Uint32(e[13:]) }

// Flags are the header's flags.
func (e Event) Flags() Flags { return Flags(binary.LittleEndian.Uint16(e[17:])) }

// SetLogPos changes the header; Format.Seal must follow.
func (e Event) SetLogPos(end Offset) { binary.LittleEndian.PutUint32(e[13:], uint32(end)) }

// SetFlags changes the header; Format.Seal must follow.
func (e Event) SetFlags(f Flags) { binary.LittleEndian.PutUint16(e[17:], uint16(f)) }

// Header is the part of an event's header that its builder chooses.
type Header struct {
	Timestamp uint32
	Kind      Kind
	ServerID  ServerID
	End       Offset
	Flags     Flags
}

// Header returns the fields from which Format.AppendEvent builds a like event.
func (e Event) Header() Header {
	return Header{e.Timestamp(), e.Kind(), e.ServerID(), Offset(e.LogPos()), e.Flags()}
}

// Append appends the header of an event of size bytes in all.
func (h Header) Append(b []byte, size int) []byte {
	b = binary.LittleEndian.AppendUint32(b, h.Timestamp)
	b = append(b, byte(h.Kind))
	b = binary.LittleEndian.AppendUint32(b, uint32(h.ServerID))
	b = binary.LittleEndian.AppendUint32(b, uint32(size))
	b = binary.LittleEndian.AppendUint32(b, uint32(h.End))
	return binary.LittleEndian.AppendUint16(b, uint16(h.Flags))
}

func malformed(k Kind) error { return fmt.Errorf("malformed %v event", k) }
