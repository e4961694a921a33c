package binlog

import (
	"encoding/binary"
	"hash/crc32"
)

// A CRC is linear: a change to some bytes changes it by an amount that depends
// only on the difference, and on how many bytes follow. So a field can be
// changed without reading the rest of the event, and a checksum that was wrong
// stays wrong for the reader to find.

// shifts[n] is x to the power 8n, modulo the CRC's polynomial, with bits in the
// CRC's reflected order. Larger events are checksummed anew, which by then is as fast.
var shifts = func() (table [1024]uint32) {
	table[0] = 1 << 31
	for n := 1; n < len(table); n++ {
		table[n] = shiftByte(table[n-1])
	}
	return table
}()

func shiftByte(crc uint32) uint32 { return crc32.IEEETable[byte(crc)] ^ crc>>8 }

// wordShifts[i][b] is byte i of a word, shifted by four bytes.
var wordShifts = func() (tables [4][256]uint32) {
	for i := range tables {
		for b := range tables[i] {
			tables[i][b] = shiftByte(shiftByte(shiftByte(shiftByte(uint32(b) << (8 * i)))))
		}
	}
	return tables
}()

// multiply returns the product of two polynomials, modulo the CRC's. Integer
// multiplication does the work: with every fourth bit only, no carry reaches
// another bit that counts.
func multiply(a, b uint32) uint32 {
	const m0, m1, m2, m3 = 0x1111111111111111, 0x2222222222222222, 0x4444444444444444, 0x8888888888888888
	a0, a1, a2, a3 := uint64(a)&m0, uint64(a)&m1, uint64(a)&m2, uint64(a)&m3
	b0, b1, b2, b3 := uint64(b)&m0, uint64(b)&m1, uint64(b)&m2, uint64(b)&m3
	product := ((a0*b0^a1*b3^a2*b2^a3*b1)&m0 | (a0*b1^a1*b0^a2*b3^a3*b2)&m1 |
		(a0*b2^a1*b1^a2*b0^a3*b3)&m2 | (a0*b3^a1*b2^a2*b1^a3*b0)&m3) << 1
	return uint32(product>>32) ^ wordShifts[0][byte(product)] ^ wordShifts[1][byte(product>>8)] ^
		wordShifts[2][byte(product>>16)] ^ wordShifts[3][byte(product>>24)]
}

// patch replaces four bytes of a sealed event. Its checksum is right afterwards
// if, and only if, it was before.
func (f *Format) patch(e Event, offset int, value uint32) {
	difference := binary.LittleEndian.Uint32(e[offset:]) ^ value
	end := len(e) - ChecksumSize
	switch {
	case !f.Checksum || difference == 0 || offset+4 > end:
		binary.LittleEndian.PutUint32(e[offset:], value)
		return
	case end-offset < len(shifts):
		binary.LittleEndian.PutUint32(e[offset:], value)
		difference = multiply(difference, shifts[end-offset])
	default:
		before := crc32.ChecksumIEEE(e[:end])
		binary.LittleEndian.PutUint32(e[offset:], value)
		difference = before ^ crc32.ChecksumIEEE(e[:end])
	}
	binary.LittleEndian.PutUint32(e[end:], binary.LittleEndian.Uint32(e[end:])^difference)
}

// PatchLogPos changes log_pos in a sealed event. Its checksum is right
// afterwards if, and only if, it was before.
func (f *Format) PatchLogPos(e Event, end Offset) { f.patch(e, 13, uint32(end)) }

// PatchRowsFlags is PatchLogPos for the flags of a rows event.
func (f *Format) PatchRowsFlags(e Event, flags RowsFlags) {
	const offset = RowsHeadSize - 4 // the end of the table id, then the flags
	f.patch(e, offset, uint32(binary.LittleEndian.Uint16(e[offset:]))|uint32(flags)<<16)
}

// AppendAlike spares the work of rewriting the same event over and over. If e
// differs from before in log_pos alone, it appends after, which was made of
// before, with e's log_pos. Its checksum is right if, and only if, e's is.
func (f *Format) AppendAlike(b []byte, e, before, after Event) (_ []byte, alike bool) {
	const logPos, flags = 13, 17
	end, afterEnd := len(e)-ChecksumSize, len(after)-ChecksumSize
	if !f.Checksum || len(e) != len(before) || end < HeaderSize || max(end, afterEnd) >= len(shifts) ||
		string(e[:logPos]) != string(before[:logPos]) || string(e[flags:end]) != string(before[flags:end]) {
		return b, false
	}
	sum := multiply(e.LogPos()^before.LogPos(), shifts[end-logPos]^shifts[afterEnd-logPos]) ^
		binary.LittleEndian.Uint32(e[end:]) ^ binary.LittleEndian.Uint32(before[end:]) ^ binary.LittleEndian.Uint32(after[afterEnd:])
	b = append(b, after...)
	Event(b[len(b)-len(after):]).SetLogPos(Offset(e.LogPos()))
	binary.LittleEndian.PutUint32(b[len(b)-ChecksumSize:], sum)
	return b, true
}
