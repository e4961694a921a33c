package binlog

import (
	"encoding/binary"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// ParseRotate returns where the log goes on.
func (f *Format) ParseRotate(e Event) (Position, error) {
	body := f.Body(e)
	if len(body) <= 8 {
		return Position{}, malformed(KindRotate)
	}
	return Position{string(body[8:]), Offset(binary.LittleEndian.Uint64(body))}, nil
}

// IsArtificialRotate reports whether a source made the event up to tell its
// reader where the stream is. Such an event is in no file.
func (e Event) IsArtificialRotate() bool {
	return e.Kind() == KindRotate && e.Flags()&FlagArtificial != 0
}

// AppendArtificialRotate appends the event that puts a reader at pos.
func (f *Format) AppendArtificialRotate(b []byte, from ServerID, pos Position) []byte {
	h := Header{Kind: KindRotate, ServerID: from, Flags: FlagArtificial}
	return f.AppendEvent(b, h, binary.LittleEndian.AppendUint64(nil, uint64(pos.Offset)), []byte(pos.File))
}

// Fields of a version 2 heartbeat, each written as type, length and value.
const (
	heartbeatEnd = iota
	heartbeatFile
	heartbeatOffset
)

// AppendHeartbeat appends a heartbeat of either kind. Only KindHeartbeatV2
// can carry an offset past 4 GiB.
func (f *Format) AppendHeartbeat(b []byte, kind Kind, from ServerID, pos Position) []byte {
	h := Header{Kind: kind, ServerID: from, End: pos.Offset}
	if kind == KindHeartbeat {
		return f.AppendEvent(b, h, []byte(pos.File))
	}
	return f.AppendEvent(b, h,
		[]byte{heartbeatFile}, mysql.PutLengthEncodedString([]byte(pos.File)),
		[]byte{heartbeatOffset}, mysql.PutLengthEncodedString(mysql.PutLengthEncodedInt(uint64(pos.Offset))),
		[]byte{heartbeatEnd})
}
