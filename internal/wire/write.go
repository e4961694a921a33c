package wire

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"sync"
	"time"
)

// writeSize holds a window of events with their packet headers. TCP's cost goes
// by segments of just under 64 KiB, and this fills three.
const writeSize = 190 << 10

var writeBuffers = sync.Pool{New: func() any { return new([writeSize]byte) }}

// PutHeader writes a packet's header to the start of b.
func PutHeader(b []byte, size int, sequence uint8) {
	binary.LittleEndian.PutUint32(b, uint32(size)|uint32(sequence)<<24)
}

// WritePacket buffers one payload, made of the given pieces. Flush sends it.
func (c *Conn) WritePacket(pieces ...[]byte) error {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	if HeaderSize+size > writeSize {
		readers := make([]io.Reader, len(pieces))
		for i, piece := range pieces {
			readers[i] = bytes.NewReader(piece)
		}
		return c.WritePacketFrom(io.MultiReader(readers...), size)
	}
	room, err := c.Room(HeaderSize + size)
	if err != nil {
		return err
	}
	PutHeader(room, size, c.sequence)
	n := HeaderSize
	for _, piece := range pieces {
		n += copy(room[n:], piece)
	}
	c.Filled(n, c.sequence+1)
	return nil
}

// WritePacketFrom buffers one payload of size bytes without holding it in
// memory. After an error the stream is inside a packet and must be closed.
func (c *Conn) WritePacketFrom(r io.Reader, size int) error {
	for {
		part := min(size, MaxPart)
		if err := c.writePartFrom(r, part); err != nil {
			return err
		}
		if size -= part; part < MaxPart {
			return nil
		}
	}
}

func (c *Conn) writePartFrom(r io.Reader, size int) error {
	room, err := c.Room(HeaderSize)
	if err != nil {
		return err
	}
	PutHeader(room, size, c.sequence)
	c.Filled(HeaderSize, c.sequence+1)
	for left := size; left > 0; {
		if room, err = c.Room(1); err != nil {
			return err
		}
		n, err := io.ReadFull(r, room[:min(left, len(room))])
		if err != nil {
			return err
		}
		c.Filled(n, c.sequence)
		left -= n
	}
	return nil
}

// Room returns the free end of the write buffer, for a caller that frames
// packets in place. It first sends what is buffered if fewer than n bytes are
// free; n may be up to 190 KiB.
func (c *Conn) Room(n int) ([]byte, error) {
	if c.pooled == nil {
		c.pooled, _ = writeBuffers.Get().(*[writeSize]byte)
		c.out = c.pooled[:0]
	}
	if writeSize-len(c.out) < n {
		if err := c.send(c.out); err != nil {
			return nil, err
		}
		c.out = c.out[:0]
	}
	return c.out[len(c.out):writeSize], nil
}

// Filled takes n bytes of the Room, and the number of the packet after them.
func (c *Conn) Filled(n int, sequence uint8) {
	c.out, c.sequence = c.out[:len(c.out)+n], sequence
}

// Buffered returns the packets that Flush would send, until the next write.
func (c *Conn) Buffered() []byte { return c.out }

// WriteRenumbered buffers whole packets that were Buffered on another connection.
func (c *Conn) WriteRenumbered(packets []byte) error {
	room, err := c.Room(len(packets))
	if err != nil {
		return err
	}
	sequence := c.sequence
	copy(room, packets)
	for i := 0; i < len(packets); sequence++ {
		room[i+HeaderSize-1] = sequence
		i += HeaderSize + int(binary.LittleEndian.Uint32(packets[i:])&MaxPart)
	}
	c.Filled(len(packets), sequence)
	return nil
}

// Flush sends what is buffered and gives the buffer back.
func (c *Conn) Flush() error {
	if c.pooled == nil {
		return nil
	}
	err := c.send(c.out)
	writeBuffers.Put(c.pooled)
	c.pooled, c.out = nil, nil
	return err
}

// WriteAside sends a small packet numbered 0 at once, outside the sequence of
// the stream that is being read. A semi-sync acknowledgement is one.
func (c *Conn) WriteAside(payload []byte) error {
	packet := append(make([]byte, HeaderSize, HeaderSize+len(payload)), payload...)
	PutHeader(packet, len(payload), 0)
	if c.frames == nil {
		return c.send(packet)
	}
	if err := c.armWrite(); err != nil {
		return err
	}
	return c.frames.writeFrame(packet, 0)
}

func (c *Conn) send(b []byte) error {
	if len(b) == 0 || c.failed != nil {
		return c.failed
	}
	if c.failed = c.armWrite(); c.failed != nil {
		return c.failed
	}
	if _, secure := c.socket.(*tls.Conn); secure && len(b) > tlsRecordSize && c.hurrier != nil && !c.hurrying {
		c.failed = c.hurrier.writeGathered(c.socket, b)
	} else {
		_, c.failed = c.socket.Write(b)
	}
	c.sent.Add(int64(len(b)))
	return c.failed
}

func (c *Conn) armWrite() error {
	if c.WriteTimeout == 0 || c.hurrying {
		return nil
	}
	return c.socket.SetWriteDeadline(time.Now().Add(c.WriteTimeout))
}
