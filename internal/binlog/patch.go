package binlog

import (
	"encoding/binary"
	"hash/crc32"
)

// A CRC is linear: a change to some bytes changes it by an amount that depends
// only on the difference, and on how many bytes follow. So a field can be
// changed without reading the rest of the event, and a checksum that was wrong
// stays wrong for the reader to find.

// patchReach bounds how far from its end an event is patched by table. Larger
// events are checksummed anew, which by then is as fast.
const patchReach = 1024

// effects[n][half][x] is what a checksum changes by when the low or high half of
// the nth byte from the end changes by x.
var effects [patchReach][2][16]uint32

func init() {
	for n := 1; n < patchReach; n++ {
		for half := range 2 {
			for x := range 16 {
				before := effects[n-1][half][x]
				if n == 1 {
					before = uint32(x) << (4 * half)
				}
				effects[n][half][x] = crc32.IEEETable[byte(before)] ^ before>>8
			}
		}
	}
}

// effect returns what a checksum changes by when the word that starts n bytes
// from the end changes by difference.
func effect(difference uint32, n int) uint32 {
	t := (*[4][2][16]uint32)(effects[n-3 : n+1])
	sum := t[3][0][difference&15] ^ t[3][1][difference>>4&15] ^ t[2][0][difference>>8&15] ^ t[2][1][difference>>12&15]
	if high := difference >> 16; high != 0 {
		sum ^= t[1][0][high&15] ^ t[1][1][high>>4&15] ^ t[0][0][high>>8&15] ^ t[0][1][high>>12]
	}
	return sum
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
	case end-offset < patchReach:
		binary.LittleEndian.PutUint32(e[offset:], value)
		difference = effect(difference, end-offset)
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

// Precedent spares the work of rewriting much the same event over and over. It
// is an event and what was made of it, by a rewrite that neither reads nor changes
// the timestamp, log_pos and the body's first 8 bytes: a table id, or a thread id.
type Precedent struct{ before, after Event }

// precedentHead covers the words that may differ between an event and its Precedent.
const precedentHead = HeaderSize + 8

// Set remembers copies of both events.
func (p *Precedent) Set(before, after Event) {
	p.before, p.after = append(p.before[:0], before...), append(p.after[:0], after...)
}

// Forget makes p apply to no event.
func (p *Precedent) Forget() { p.before = p.before[:0] }

// Append appends what the same rewrite makes of e, if e is alike enough and
// both have checksums. The checksum is right if, and only if, e's is.
func (p *Precedent) Append(b []byte, f *Format, e Event) (_ []byte, alike bool) {
	le, before := binary.LittleEndian, p.before
	end, afterEnd := len(e)-ChecksumSize, len(p.after)-ChecksumSize
	if !f.Checksum || len(e) != len(before) || min(end, afterEnd) < precedentHead || max(end, afterEnd) >= patchReach ||
		le.Uint64(e[4:]) != le.Uint64(before[4:]) || e.Flags() != before.Flags() || e[12] != before[12] ||
		string(e[precedentHead:end]) != string(before[precedentHead:end]) {
		return b, false
	}
	sum := le.Uint32(e[end:]) ^ le.Uint32(before[end:]) ^ le.Uint32(p.after[afterEnd:])
	b = append(b, p.after...)
	made := b[len(b)-len(p.after):]
	carry := func(at int) {
		word := le.Uint32(e[at:])
		difference := word ^ le.Uint32(before[at:])
		le.PutUint32(made[at:], word)
		sum ^= effect(difference, end-at) ^ effect(difference, afterEnd-at)
	}
	carry(13)
	if le.Uint64(e[HeaderSize:]) != le.Uint64(before[HeaderSize:]) {
		carry(HeaderSize)
		carry(HeaderSize + 4)
	}
	isLater := e.Timestamp() != before.Timestamp()
	if isLater {
		carry(0)
	}
	// The next will likely have e's timestamp. If e's checksum is wrong, so is
	// that of made, and the two errors cancel.
	if le.PutUint32(made[afterEnd:], sum); isLater {
		p.Set(e, made)
	}
	return b, true
}
