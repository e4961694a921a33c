package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
)

// Offsets in a format description event.
const (
	versionOffset     = HeaderSize + 2
	createdOffset     = versionOffset + 50
	headerSizeOffset  = createdOffset + 4
	postHeadersOffset = headerSizeOffset + 1
)

// ErrChecksum means that an event's bytes are not those that were written.
var ErrChecksum = errors.New("the event's checksum does not match its bytes")

// Format is what a file's format description says about the events after it.
// The zero value describes events without checksums.
type Format struct {
	ServerVersion string
	Checksum      bool
	description   Event
}

// ParseFormat reads and verifies a format description event, and keeps a copy.
func ParseFormat(e Event) (Format, error) {
	if e.Kind() != KindFormatDescription {
		return Format{}, fmt.Errorf("a %v event stands where the format description belongs", e.Kind())
	}
	if len(e) < postHeadersOffset+1+ChecksumSize || binary.LittleEndian.Uint16(e[HeaderSize:]) != 4 || e[headerSizeOffset] != HeaderSize {
		return Format{}, malformed(e.Kind())
	}
	version, _, _ := bytes.Cut(e[versionOffset:createdOffset], []byte{0})
	f := Format{ServerVersion: string(version), description: slices.Clone(e)}
	if err := CheckFlavour(f.ServerVersion); err != nil {
		return Format{}, err
	}
	// The checksum of an open file's description is that of the closed one.
	f.description.SetFlags(e.Flags() &^ FlagInUse)
	if VersionAtLeast(f.ServerVersion, 5, 6, 1) {
		algorithm := e[len(e)-ChecksumSize-1]
		if algorithm > 1 {
			return Format{}, fmt.Errorf("unknown checksum algorithm %d", algorithm)
		}
		f.Checksum = algorithm == 1
	}
	return f, f.Verify(f.description)
}

// CheckFlavour refuses a server version whose log the relay cannot follow.
func CheckFlavour(serverVersion string) error {
	if strings.Contains(serverVersion, "MariaDB") {
		return fmt.Errorf("MariaDB (%s) is not supported: its GTIDs and events differ from MySQL's; use a MySQL server", serverVersion)
	}
	return nil
}

// VersionAtLeast compares a version such as "8.0.33-log" with a release.
func VersionAtLeast(serverVersion string, major, minor, patch int) bool {
	var have [3]int
	for i, rest := 0, serverVersion; i < len(have); i++ {
		after := strings.TrimLeft(rest, "0123456789")
		have[i], _ = strconv.Atoi(rest[:len(rest)-len(after)]) // a missing part counts as 0
		rest = strings.TrimPrefix(after, ".")
	}
	return slices.Compare(have[:], []int{major, minor, patch}) >= 0
}

// LogStatusStatement is how a server of that version is asked where its log ends.
func LogStatusStatement(serverVersion string) string {
	if VersionAtLeast(serverVersion, 8, 2, 0) {
		return "SHOW BINARY LOG STATUS"
	}
	return "SHOW MASTER STATUS"
}

// Description returns the format description event. Do not change it.
func (f *Format) Description() Event { return f.description }

// Restated returns the description as a source sends it to a reader that is
// not at the start of the file: with end as its log_pos, and without the
// creation time, which would make a replica drop its temporary tables.
func (f *Format) Restated(end Offset) Event {
	e := slices.Clone(f.description)
	e.SetLogPos(end)
	clear(e[createdOffset:headerSizeOffset])
	f.Seal(e)
	return e
}

// TrailerSize is the number of bytes that follow each event's body.
func (f *Format) TrailerSize() int {
	if f.Checksum {
		return ChecksumSize
	}
	return 0
}

// Body returns what lies between the header and the checksum.
func (f *Format) Body(e Event) []byte {
	return e[HeaderSize:max(HeaderSize, len(e)-f.TrailerSize())]
}

// Verify checks the event's checksum, if the format has them.
func (f *Format) Verify(e Event) error {
	end := len(e) - ChecksumSize
	if f.Checksum && (end < HeaderSize || crc32.ChecksumIEEE(e[:end]) != binary.LittleEndian.Uint32(e[end:])) {
		return ErrChecksum
	}
	return nil
}

// Seal computes the checksum of an event that was changed in place.
func (f *Format) Seal(e Event) {
	if end := len(e) - ChecksumSize; f.Checksum {
		binary.LittleEndian.PutUint32(e[end:], crc32.ChecksumIEEE(e[:end]))
	}
}

// AppendEvent appends a sealed event whose body is the given parts.
func (f *Format) AppendEvent(b []byte, h Header, body ...[]byte) []byte {
	start, size := len(b), HeaderSize+f.TrailerSize()
	for _, part := range body {
		size += len(part)
	}
	b = h.Append(slices.Grow(b, size), size)
	for _, part := range body {
		b = append(b, part...)
	}
	b = b[:start+size]
	f.Seal(b[start:])
	return b
}
