package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Faults in what the peer sent.
var (
	ErrTooLarge   = errors.New("the packet is too large")
	ErrOutOfOrder = errors.New("packets are out of order")
)

// ReadPacket returns the next payload, valid until the next read. It refuses
// one of more than limit bytes before reading it.
func (c *Conn) ReadPacket(limit int) ([]byte, error) {
	part, err := c.ReadPart(limit)
	if err != nil || len(part) < MaxPart {
		return part, err
	}
	return c.ReadRest(append([]byte(nil), part...), limit)
}

// ReadRest appends the further parts of a payload whose first part was full.
func (c *Conn) ReadRest(payload []byte, limit int) ([]byte, error) {
	for {
		part, err := c.ReadPart(limit - len(payload))
		if err != nil {
			return nil, err
		}
		if payload = append(payload, part...); len(part) < MaxPart {
			return payload, nil
		}
	}
}

// ReadPart returns one packet's bytes, valid until the next read. If they are
// MaxPart long, more parts follow.
func (c *Conn) ReadPart(limit int) ([]byte, error) {
	if len(c.in)-c.taken < HeaderSize {
		if err := c.fill(HeaderSize); err != nil {
			return nil, err
		}
	}
	header := binary.LittleEndian.Uint32(c.in[c.taken:])
	size, sequence := int(header&MaxPart), uint8(header>>24)
	// Inside frames, MySQL numbers packets by the frame and checks none.
	if sequence != c.sequence && c.frames == nil {
		return nil, fmt.Errorf("%w: got number %d, expected %d", ErrOutOfOrder, sequence, c.sequence)
	}
	c.sequence++
	if size > limit {
		return nil, ErrTooLarge
	}
	if len(c.in)-c.taken < HeaderSize+size {
		if err := c.fill(HeaderSize + size); err != nil {
			return nil, err
		}
	}
	start := c.taken + HeaderSize
	c.taken = start + size
	return c.in[start:c.taken:c.taken], nil
}

// IsEOF tells an EOF packet from a row, which may begin with the same byte but is longer.
func IsEOF(payload []byte) bool {
	return len(payload) > 0 && len(payload) < 9 && payload[0] == mysql.EOF_HEADER
}

// Ready reports whether the next ReadPart will return without waiting.
func (c *Conn) Ready() bool {
	unread := c.in[c.taken:]
	return len(unread) >= HeaderSize && len(unread)-HeaderSize >= int(binary.LittleEndian.Uint32(unread)&MaxPart)
}

// fill reads until n bytes are unread.
func (c *Conn) fill(n int) error {
	unread := c.in[c.taken:]
	// A buffer that grew for a large packet is dropped at the next small one.
	if size := max(n, c.readSize); cap(c.in) < size || cap(c.in) > 2*size {
		c.in = make([]byte, 0, size)
	}
	c.in, c.taken = append(c.in[:0], unread...), 0
	for len(c.in) < n {
		if c.ReadTimeout > 0 {
			if err := c.socket.SetReadDeadline(time.Now().Add(c.ReadTimeout)); err != nil {
				return err
			}
		}
		got, err := c.socket.Read(c.in[len(c.in):cap(c.in)])
		c.in = c.in[:len(c.in)+got]
		if err != nil && len(c.in) < n {
			if errors.Is(err, io.EOF) && len(c.in) > 0 {
				return io.ErrUnexpectedEOF
			}
			return err
		}
	}
	return nil
}
