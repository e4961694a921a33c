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
	size, err := c.NextSize()
	if err == nil && size == MaxPart {
		return c.AppendPacket(nil, limit)
	}
	if err != nil {
		return nil, err
	}
	return c.ReadPart(limit)
}

// NextSize waits for the next packet and returns its length. If that is
// MaxPart, more parts follow.
func (c *Conn) NextSize() (int, error) {
	if len(c.in)-c.taken < HeaderSize {
		if err := c.fill(HeaderSize); err != nil {
			return 0, err
		}
	}
	header := binary.LittleEndian.Uint32(c.in[c.taken:])
	// Inside frames, MySQL numbers packets by the frame and checks none.
	if sequence := uint8(header >> 24); sequence != c.sequence && c.frames == nil {
		return 0, fmt.Errorf("%w: got number %d, expected %d", ErrOutOfOrder, sequence, c.sequence)
	}
	return int(header & MaxPart), nil
}

// Peek returns the first n bytes of the packet that NextSize has announced.
func (c *Conn) Peek(n int) ([]byte, error) {
	if len(c.in)-c.taken < HeaderSize+n {
		if err := c.fill(HeaderSize + n); err != nil {
			return nil, err
		}
	}
	return c.in[c.taken+HeaderSize:][:n:n], nil
}

// accept counts the next packet, and refuses it if it is longer than limit.
func (c *Conn) accept(limit int) (int, error) {
	size, err := c.NextSize()
	if err != nil {
		return 0, err
	}
	if c.sequence++; size > limit {
		return 0, ErrTooLarge
	}
	return size, nil
}

// ReadPart returns one packet's bytes, valid until the next read. If they are
// MaxPart long, more parts follow.
func (c *Conn) ReadPart(limit int) ([]byte, error) {
	size, err := c.accept(limit)
	if err != nil {
		return nil, err
	}
	part, err := c.Peek(size)
	if err == nil {
		c.taken += HeaderSize + size
	}
	return part, err
}

// AppendPacket appends the next payload, of however many parts, to b. It holds
// no other copy of it.
func (c *Conn) AppendPacket(b []byte, limit int) ([]byte, error) {
	for size := MaxPart; size == MaxPart; limit -= size {
		var err error
		if size, err = c.accept(limit); err != nil {
			return nil, err
		}
		c.taken += HeaderSize
		for left := size; left > 0; {
			if c.taken == len(c.in) {
				if err := c.fill(1); errors.Is(err, io.EOF) {
					return nil, io.ErrUnexpectedEOF
				} else if err != nil {
					return nil, err
				}
			}
			n := min(left, len(c.in)-c.taken)
			b = append(b, c.in[c.taken:c.taken+n]...)
			c.taken, left = c.taken+n, left-n
		}
	}
	return b, nil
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

// TakeReady is a quicker ReadPart for a packet that has arrived whole and in
// order. Otherwise it takes nothing and returns nil.
func (c *Conn) TakeReady() []byte {
	unread := c.in[c.taken:]
	if len(unread) < HeaderSize {
		return nil
	}
	header := binary.LittleEndian.Uint32(unread)
	end := HeaderSize + int(header&MaxPart)
	if end > len(unread) || uint8(header>>24) != c.sequence {
		return nil
	}
	c.sequence, c.taken = c.sequence+1, c.taken+end
	return unread[HeaderSize:end:end]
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
