package relaylog

import (
	"encoding/binary"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/vfs"
)

// The seals file has a record, framed as in a seek file, for each closed file
// that is synced together with the start of the next:
//
//	size (8), length of the fingerprint (1), fingerprint, path
//
// It tells recovery where to start looking, and spares a small file a seek file.
const sealsName = seekDir + "/sealed.idx"

// seal is what a file was when it was closed.
type seal struct {
	size        binlog.Offset
	fingerprint Fingerprint // "" if the seal was lost, and made again from the folder
}

// sealed returns the zero seal if the file has none.
func (s *segment) sealed() seal {
	if known := s.seal.Load(); known != nil {
		return *known
	}
	return seal{}
}

func encodeSeals(segments ...*segment) []byte {
	var b, body []byte
	for _, s := range segments {
		known := s.sealed()
		body = binary.LittleEndian.AppendUint64(body[:0], uint64(known.size))
		body = append(append(body, byte(len(known.fingerprint))), known.fingerprint...)
		body = append(body, s.path()...)
		b = appendRecord(b, body)
	}
	return b
}

// decodeSeals returns the seals by path, up to the first that is torn.
func decodeSeals(data []byte) map[string]seal {
	seals := map[string]seal{}
	for file := (binlog.Cursor{Rest: data}); ; {
		r := nextRecord(&file)
		found := seal{binlog.Offset(r.Uint(8)), Fingerprint(r.Bytes(int(r.Uint(1))))}
		if r.Short {
			return seals
		}
		seals[string(r.Rest)] = found
	}
}

// loadSeals gives the segments their seals, and reports whether there is a seals file.
func (l *Log) loadSeals(segments []*segment) bool {
	data, err := vfs.ReadFile(l.fs, l.path(sealsName))
	seals := decodeSeals(data)
	for _, s := range segments {
		if known, found := seals[s.path()]; found {
			s.seal.Store(&known)
		}
	}
	return err == nil
}

// saveSeals writes the seals file anew. The caller holds listing.
func (l *Log) saveSeals(sealed []*segment) error {
	l.surplus = 0
	return l.seals.Replace(encodeSeals(local(sealed)...))
}
