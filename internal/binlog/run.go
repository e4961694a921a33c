package binlog

import (
	"encoding/binary"
	"hash/crc32"
)

// residue is the CRC32 of any bytes followed by their own CRC32.
const residue = 0x2144df1c

// VerifyRun checks the whole events at the start of b, and returns how many
// bytes they take. With ErrChecksum, that is up to the first that is corrupt.
// It changes b while it runs.
//
// A CRC is several times as fast on long input as on one event, so it takes one
// of them all. After a sound event that CRC stands at the residue. Adding the
// residue to the next four bytes cancels it, and the CRC starts afresh.
// Damage escapes once in 2^32 runs, as it does once in 2^32 single events.
func (f *Format) VerifyRun(b []byte) (int, error) {
	if !f.Checksum {
		n, _ := wholeEvents(b, 0)
		return n, nil
	}
	n, shortest := wholeEvents(b, residue)
	sum := crc32.Update(residue, crc32.IEEETable, b[:n])
	if wholeEvents(b, residue); sum == residue && shortest >= HeaderSize+ChecksumSize {
		return n, nil
	}
	for at := 0; at < n; {
		e := Event(b[at:])
		if err := f.Verify(e[:e.Size()]); err != nil {
			return at, err
		}
		at += e.Size()
	}
	return n, nil
}

// wholeEvents returns the length of those that b starts with and of the shortest,
// and flips these bits in the first four bytes of each.
func wholeEvents(b []byte, flip uint32) (n, shortest int) {
	for shortest = MaxEventSize; len(b)-n >= HeaderSize; {
		e := Event(b[n:])
		size := e.Size()
		if size < HeaderSize || size > len(e) {
			break
		}
		binary.LittleEndian.PutUint32(e, binary.LittleEndian.Uint32(e)^flip)
		n, shortest = n+size, min(shortest, size)
	}
	return n, shortest
}
