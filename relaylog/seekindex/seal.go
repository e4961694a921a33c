package seekindex

import (
	"encoding/binary"

	"github.com/mysql-relay/relay/internal/binlog"
)

// Seal is what a file was when it was closed. Its record holds the size (8), the
// length of the fingerprint (1), the fingerprint and the file's path.
type Seal struct {
	Size        binlog.Offset
	Fingerprint Fingerprint // "" if the seal was lost, and made again from the folder
}

// Append appends the seal's record.
func (s Seal) Append(b []byte, path string) []byte {
	body := binary.LittleEndian.AppendUint64(make([]byte, 0, 64), uint64(s.Size))
	body = append(append(body, byte(len(s.Fingerprint))), s.Fingerprint...)
	return appendRecord(b, append(body, path...))
}

// DecodeSeals returns the seals by path, up to the first that is torn.
func DecodeSeals(data []byte) map[string]Seal {
	seals := map[string]Seal{}
	for file := (binlog.Cursor{Rest: data}); ; {
		r := nextRecord(&file)
		found := Seal{binlog.Offset(r.Uint(8)), Fingerprint(r.Bytes(int(r.Uint(1))))}
		if r.Short {
			return seals
		}
		seals[string(r.Rest)] = found
	}
}
