package wire

// PassPart moves one packet's bytes to another connection, holding no more of
// them than one read takes, and returns their number. If that is MaxPart, more
// parts follow. After an error, to may stand inside a packet.
func (c *Conn) PassPart(to *Conn) (size int, err error) {
	if size, err = c.accept(MaxPart); err != nil {
		return 0, err
	}
	c.taken += HeaderSize
	return size, to.writePartFrom((*payloadReader)(c), size)
}

// payloadReader reads what a connection receives, without regard to packets.
type payloadReader Conn

func (r *payloadReader) Read(b []byte) (int, error) {
	c := (*Conn)(r)
	if c.taken == len(c.in) {
		if err := c.fill(1); err != nil {
			return 0, err
		}
	}
	n := copy(b, c.in[c.taken:])
	c.taken += n
	return n, nil
}
