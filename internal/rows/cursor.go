package rows

// cursor reads fields from the front of an event body. A read past the end
// yields zeros and sets short, so that a decoder checks once, at its end.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) more() bool { return len(c.rest) > 0 }

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.rest, c.short = nil, true
		return nil
	}
	field := c.rest[:n:n]
	c.rest = c.rest[n:]
	return field
}

func (c *cursor) uint(size uint64) uint64 { return littleEndian(c.take(size)) }

func (c *cursor) byte() byte { return byte(c.uint(1)) }

// packed reads a length-encoded integer.
func (c *cursor) packed() uint64 {
	switch first := c.byte(); first {
	case 252:
		return c.uint(2)
	case 253:
		return c.uint(3)
	case 254:
		return c.uint(8)
	default:
		return uint64(first)
	}
}

// counted reads a length-encoded string.
func (c *cursor) counted() []byte { return c.take(c.packed()) }

func littleEndian(b []byte) (n uint64) {
	for i := len(b) - 1; i >= 0; i-- {
		n = n<<8 | uint64(b[i])
	}
	return n
}

func bigEndian(b []byte) (n uint64) {
	for _, x := range b {
		n = n<<8 | uint64(x)
	}
	return n
}

func appendLittleEndian(dst []byte, n uint64, size uint8) []byte {
	for range size {
		dst = append(dst, byte(n))
		n >>= 8
	}
	return dst
}

func appendBigEndian(dst []byte, n uint64, size uint8) []byte {
	for i := size; i > 0; i-- {
		dst = append(dst, byte(n>>(8*(i-1))))
	}
	return dst
}
