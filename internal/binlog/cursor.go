package binlog

import "math/bits"

// Cursor reads little-endian fields off untrusted bytes. A read past the end
// yields zeros and sets Short, so that a parser checks once, when it is done.
type Cursor struct {
	Rest  []byte
	Short bool
}

// Bytes reads n bytes without copying them.
func (c *Cursor) Bytes(n int) []byte {
	if n < 0 || n > len(c.Rest) {
		c.Rest, c.Short = nil, true
		return nil
	}
	b := c.Rest[:n]
	c.Rest = c.Rest[n:]
	return b
}

// Uint reads an integer of n bytes.
func (c *Cursor) Uint(n int) uint64 {
	var v uint64
	for i, b := range c.Bytes(n) {
		v |= uint64(b) << (8 * i)
	}
	return v
}

// Packed reads one of MySQL's length-encoded integers.
func (c *Cursor) Packed() uint64 {
	switch first := c.Uint(1); first {
	case 0xfc:
		return c.Uint(2)
	case 0xfd:
		return c.Uint(3)
	case 0xfe:
		return c.Uint(8)
	default:
		return first
	}
}

// Counted reads as many bytes as the length-encoded integer before them says.
func (c *Cursor) Counted() []byte { return c.Bytes(int(c.Packed())) }

// Varint reads an unsigned integer of the serialisation that tagged GTID
// events use: the first byte's trailing ones count the bytes that follow it.
func (c *Cursor) Varint() uint64 {
	first := c.Uint(1)
	more := bits.TrailingZeros8(^uint8(first))
	if more == 8 {
		return c.Uint(8)
	}
	return (first | c.Uint(more)<<8) >> (more + 1)
}
