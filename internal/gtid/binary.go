package gtid

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// A set is encoded as a count of origins, then each origin with a count of
// half-open ranges and the ranges. In the tagged form the count sits between
// two marker bytes, and a length and a tag follow each uuid.
const (
	taggedMarker  = 1
	minOriginSize = 16 + 8 + 16 // with one range
)

// ErrMalformed is Decode's error.
var ErrMalformed = errors.New(mysql.MySQLErrName[mysql.ER_MALFORMED_GTID_SET_ENCODING])

// AppendEncoded appends the form used by dump requests and Previous_gtids
// events. It is the tagged form only if the set has tags.
func (s Set) AppendEncoded(b []byte) []byte {
	tagged := slices.ContainsFunc(s.runs, func(r run) bool { return r.Tag != "" })
	var origins uint64
	for range s.byOrigin() {
		origins++
	}
	if tagged {
		origins = taggedMarker<<56 | origins<<8 | taggedMarker
	}
	b = binary.LittleEndian.AppendUint64(b, origins)
	for runs := range s.byOrigin() {
		b = append(b, runs[0].UUID[:]...)
		if tagged {
			b = append(append(b, byte(len(runs[0].Tag))<<1), runs[0].Tag...)
		}
		b = binary.LittleEndian.AppendUint64(b, uint64(len(runs)))
		for _, r := range runs {
			b = binary.LittleEndian.AppendUint64(b, uint64(r.first))
			b = binary.LittleEndian.AppendUint64(b, uint64(r.last+1))
		}
	}
	return b
}

// Decode reads what AppendEncoded writes.
func Decode(b []byte) (Set, error) {
	if len(b) < 8 {
		return Set{}, ErrMalformed
	}
	origins, tagged := binary.LittleEndian.Uint64(b), b[7] == taggedMarker
	if tagged {
		origins = origins << 8 >> 16
	}
	b = b[8:]
	runs := make([]run, 0, min(origins, uint64(len(b))/minOriginSize))
	for range origins {
		var origin Origin
		b = b[copy(origin.UUID[:], b):]
		if tagged && len(b) > 0 {
			end := 1 + int(b[0]>>1)
			if end > len(b) || CheckTag(string(b[1:end])) != nil {
				return Set{}, ErrMalformed
			}
			origin.Tag, b = string(b[1:end]), b[end:]
		}
		if len(b) < 8 || binary.LittleEndian.Uint64(b) > uint64(len(b)-8)/16 {
			return Set{}, ErrMalformed
		}
		count := binary.LittleEndian.Uint64(b)
		for b = b[8:]; count > 0; count, b = count-1, b[16:] {
			r := run{origin, Number(binary.LittleEndian.Uint64(b)), Number(binary.LittleEndian.Uint64(b[8:])) - 1}
			if !r.valid() {
				return Set{}, ErrMalformed
			}
			runs = append(runs, r)
		}
	}
	if len(b) > 0 {
		return Set{}, ErrMalformed
	}
	return newSet(runs), nil
}
