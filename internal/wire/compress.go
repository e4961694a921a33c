package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const (
	// A frame's header holds its length, its number, and the length of its
	// content once inflated, which is 0 for content that is stored as it is.
	frameHeaderSize = 7
	// minCompressed is the size below which a frame is stored. Compressing a lone
	// small transaction would cost each live replica more time than it saves.
	minCompressed = 256
	// keptFrameSize is the largest read buffer that outlives its frame.
	keptFrameSize = 1 << 20
)

// ErrBadFrame reports a compressed frame that does not inflate to its stated size.
var ErrBadFrame = errors.New("a compressed frame is damaged")

// Compress switches both directions to MySQL's compressed protocol, in which
// the stream of packets travels in frames. Each flush makes one frame.
func (c *Conn) Compress(codec Codec) {
	c.Upgrade(func(socket net.Conn) net.Conn {
		c.frames = &frames{Conn: socket, codec: codec}
		return c.frames
	})
}

// frames is the compression layer. One Read may run beside writeFrame, but not beside Write.
type frames struct {
	net.Conn

	codec    Codec
	sequence uint8 // of the next frame written: one more than the last, in either direction

	packed, inflated []byte
	unread           []byte
}

func (f *frames) Read(b []byte) (int, error) {
	for len(f.unread) == 0 {
		if err := f.readFrame(); err != nil {
			return 0, err
		}
	}
	n := copy(b, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

func (f *frames) readFrame() error {
	if cap(f.packed)+cap(f.inflated) > keptFrameSize {
		f.packed, f.inflated, f.unread = nil, nil, nil
	}
	var header [frameHeaderSize]byte
	if _, err := io.ReadFull(f.Conn, header[:]); err != nil {
		return err
	}
	size, inflatedSize := int(mysql.FixedLengthInt(header[:3])), int(mysql.FixedLengthInt(header[4:]))
	f.sequence = header[3] + 1
	f.packed = slices.Grow(f.packed[:0], size)[:size]
	if _, err := io.ReadFull(f.Conn, f.packed); err != nil {
		return err
	}
	if inflatedSize == 0 {
		f.unread = f.packed
		return nil
	}
	f.inflated = slices.Grow(f.inflated[:0], inflatedSize)[:inflatedSize]
	if err := f.codec.inflate(f.inflated, f.packed); err != nil {
		return fmt.Errorf("%w: %w", ErrBadFrame, err)
	}
	f.unread = f.inflated
	return nil
}

func (f *frames) Write(b []byte) (int, error) {
	for content := range slices.Chunk(b, MaxPart) {
		if err := f.writeFrame(content, f.sequence); err != nil {
			return 0, err
		}
		f.sequence++
	}
	return len(b), nil
}

var frameBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (f *frames) writeFrame(content []byte, sequence uint8) error {
	buffer, _ := frameBuffers.Get().(*bytes.Buffer)
	defer frameBuffers.Put(buffer)
	buffer.Reset()
	buffer.Grow(frameHeaderSize + len(content))
	buffer.Write(make([]byte, frameHeaderSize))
	inflatedSize := len(content)
	if len(content) >= minCompressed {
		f.codec.deflate(buffer, content)
	}
	if size := buffer.Len() - frameHeaderSize; size == 0 || size >= len(content) {
		buffer.Truncate(frameHeaderSize)
		buffer.Write(content)
		inflatedSize = 0
	}
	frame := buffer.Bytes()
	PutHeader(frame, len(frame)-frameHeaderSize, sequence)
	frame[4], frame[5], frame[6] = byte(inflatedSize), byte(inflatedSize>>8), byte(inflatedSize>>16)
	_, err := f.Conn.Write(frame)
	return err
}
