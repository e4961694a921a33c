package rows

func littleEndian(b []byte) (n uint64) {
	for i, x := range b {
		n |= uint64(x) << (8 * i & 63)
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
