package binlog

import (
	"encoding/binary"

	"github.com/mysql-relay/relay/internal/gtid"
)

// GTIDEvent is the event that opens a transaction. Servers before 8.0 write
// neither a commit time nor a length; both are then 0.
type GTIDEvent struct {
	ID gtid.GTID // zero if anonymous
	// CommittedAt is the time of the commit where it first happened, in Unix
	// microseconds. Replication leaves it unchanged.
	CommittedAt uint64
	// Length is the size of the whole transaction, this event included.
	Length int64
}

// ParseGTID reads an event of any kind for which IsGTID holds.
func (f *Format) ParseGTID(e Event) (g GTIDEvent, err error) {
	err = f.readGTID(e, &g)
	return g, err
}

// The parts of an untagged GTID event's body.
const (
	gtidIDSize    = 1 + 16 + 8
	gtidTimeStart = gtidIDSize + 1 + 8 + 8 // after the logical clock
	gtidTimeSize  = 7
)

// readGTID fills in a zero GTIDEvent.
func (f *Format) readGTID(e Event, g *GTIDEvent) (err error) {
	body := f.Body(e)
	switch kind := e.Kind(); {
	case kind == KindTaggedGTID:
		*g, err = parseTaggedGTID(body)
		return err
	case len(body) < gtidIDSize:
		return malformed(kind)
	case kind == KindGTID:
		g.ID.UUID = [16]byte(body[1:])
		g.ID.Number = gtid.Number(binary.LittleEndian.Uint64(body[17:]))
		if g.ID.Number < 1 || g.ID.Number > gtid.MaxNumber {
			return malformed(kind)
		}
	}
	if at := gtidLengthStart(body); at <= len(body) {
		g.CommittedAt = binary.LittleEndian.Uint64(body[at-8:]) >> 8
		c := Cursor{Rest: body[at:]}
		g.Length = int64(c.Packed())
	}
	return nil
}

// gtidLengthStart returns where the transaction's length stands, which may be
// past the end. The top bit of the commit time says that the original one follows.
func gtidLengthStart(body []byte) int {
	const end = gtidTimeStart + gtidTimeSize
	if len(body) >= end && body[end-1]&0x80 != 0 {
		return end + gtidTimeSize
	}
	return end
}

// The numbered fields of a tagged GTID event that the relay reads. Every field
// but the uuid and the tag is one Varint.
const (
	taggedUUID          = 1
	taggedNumber        = 2
	taggedTag           = 3
	taggedImmediateTime = 6
	taggedOriginalTime  = 7 // left out where it equals the immediate time
	taggedLength        = 8
)

func parseTaggedGTID(body []byte) (GTIDEvent, error) {
	var g GTIDEvent
	c := Cursor{Rest: body}
	for range 3 { // version, size, last field that may not be ignored
		c.Varint()
	}
	for field := uint64(0); field < taggedLength && len(c.Rest) > 0; {
		switch field = c.Varint(); field {
		case taggedUUID:
			for i := range g.ID.UUID {
				g.ID.UUID[i] = byte(c.Varint())
			}
		case taggedNumber:
			g.ID.Number = gtid.Number(c.Varint() >> 1) // the low bit is the sign
		case taggedTag:
			g.ID.Tag = string(c.Bytes(int(c.Varint())))
		case taggedImmediateTime, taggedOriginalTime:
			g.CommittedAt = c.Varint()
		case taggedLength:
			g.Length = int64(c.Varint())
		default:
			c.Varint()
		}
	}
	if c.Short || g.ID.IsZero() || g.ID.Number > gtid.MaxNumber {
		return g, malformed(KindTaggedGTID)
	}
	return g, gtid.CheckTag(g.ID.Tag)
}

// ParsePreviousGTIDs returns the GTIDs of all files before the event's own.
func (f *Format) ParsePreviousGTIDs(e Event) (gtid.Set, error) {
	return gtid.Decode(f.Body(e))
}
