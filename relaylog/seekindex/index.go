package seekindex

import (
	"encoding/binary"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

// A seek file is a run of records:
//
//	first   "relay seek 1", fingerprint (16)
//	second  synced offset (8); the only one that is overwritten, so it may be torn
//	others  offset (8), last event (8), newest time (4), anonymous (1), GTID set
const (
	magic      = "relay seek 1"
	markOffset = recordOverhead + len(magic) + FingerprintSize
	markSize   = recordOverhead + 8

	// HeaderSize is how much of a seek file Decode needs for Fingerprint and Synced.
	HeaderSize = markOffset + markSize
)

// Fingerprint tells files of the same name apart.
type Fingerprint string

// FingerprintSize is the length of every Fingerprint.
const FingerprintSize = 16

// Index is the valid start of a seek file.
type Index struct {
	Fingerprint Fingerprint // "" if the file is missing or unreadable
	Synced      binlog.Offset
	Checkpoints []Checkpoint
}

func appendMark(b []byte, synced binlog.Offset) []byte {
	return appendRecord(b, binary.LittleEndian.AppendUint64(nil, uint64(synced)))
}

func appendCheckpoints(b []byte, checkpoints []Checkpoint) []byte {
	var body []byte
	for _, c := range checkpoints {
		body = binary.LittleEndian.AppendUint64(body[:0], uint64(c.Offset))
		body = binary.LittleEndian.AppendUint64(body, uint64(c.LastEvent))
		body = append(binary.LittleEndian.AppendUint32(body, c.Newest), 0)
		if c.Anonymous {
			body[len(body)-1] = 1
		}
		body = c.GTIDs.AppendEncoded(body)
		b = appendRecord(b, body)
	}
	return b
}

// Encode returns the seek file.
func (x Index) Encode() []byte {
	return appendCheckpoints(appendMark(appendRecord(nil, []byte(magic+x.Fingerprint)), x.Synced), x.Checkpoints)
}

// Decode returns what comes before the first record that is torn.
func Decode(data []byte) Index {
	file := binlog.Cursor{Rest: data}
	r := nextRecord(&file)
	start := string(r.Bytes(len(magic)))
	x := Index{Fingerprint: Fingerprint(r.Bytes(FingerprintSize))}
	if r.Short || start != magic {
		return Index{}
	}
	if r = nextRecord(&binlog.Cursor{Rest: file.Bytes(markSize)}); !r.Short {
		x.Synced = binlog.Offset(r.Uint(8))
	}
	for previous := binlog.FirstOffset; ; {
		r = nextRecord(&file)
		c := Checkpoint{Offset: binlog.Offset(r.Uint(8)), LastEvent: binlog.Offset(r.Uint(8)), Newest: uint32(r.Uint(4)), Anonymous: r.Uint(1) != 0}
		var err error
		if c.GTIDs, err = gtid.Decode(r.Rest); err != nil || r.Short || c.Offset <= previous {
			return x
		}
		x.Checkpoints, x.Synced, previous = append(x.Checkpoints, c), max(x.Synced, c.Offset), c.Offset
	}
}

// Of drops an index that describes some other file than the one with this fingerprint.
func (x Index) Of(fingerprint Fingerprint) Index {
	if x.Fingerprint != fingerprint {
		return Index{}
	}
	return x
}
