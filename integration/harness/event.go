package harness

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"

	"github.com/go-mysql-org/go-mysql/replication"
)

// EventHeaderSize is the length of the header that every event begins with.
const EventHeaderSize = 19

// EventType takes go-mysql's constants, such as replication.XID_EVENT.
type EventType = replication.EventType

// Event is a binlog event as bytes, with its checksum if it has one.
type Event []byte

// Type returns the kind of event.
func (e Event) Type() EventType { return EventType(e[4]) }

// Size returns the length that the header states.
func (e Event) Size() int { return int(binary.LittleEndian.Uint32(e[9:])) }

// LogPos returns the low 32 bits of the offset at which the event ends.
func (e Event) LogPos() int64 { return int64(binary.LittleEndian.Uint32(e[13:])) }

// Body returns what follows the header.
func (e Event) Body() []byte { return e[EventHeaderSize:] }

func (e Event) String() string {
	return fmt.Sprintf("%v(%d bytes, to %d)", e.Type(), len(e), e.LogPos())
}

// ReadEvents returns the events of a binlog file, which must end with a whole one.
func ReadEvents(t T, path string) (events []Event) {
	t.Helper()
	data, err := os.ReadFile(path)
	Check(t, err)
	for offset := len(replication.BinLogFileHeader); offset < len(data); {
		rest := Event(data[offset:])
		if len(rest) < EventHeaderSize || rest.Size() < EventHeaderSize || rest.Size() > len(rest) {
			t.Fatalf("%s has no whole event at offset %d", path, offset)
		}
		events = append(events, rest[:rest.Size()])
		offset += rest.Size()
	}
	return events
}

// WithoutChecksum returns an event that has a CRC without it.
func (e Event) WithoutChecksum() Event { return e[:len(e)-crc32.Size] }
