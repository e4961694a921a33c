package wire

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
)

// loop is a socket that reads back what was written to it.
type loop struct {
	net.Conn
	buffer bytes.Buffer
}

func (t *loop) Read(b []byte) (int, error)  { return t.buffer.Read(b) }
func (t *loop) Write(b []byte) (int, error) { return t.buffer.Write(b) }

func compressed(socket net.Conn, codec Codec) *Conn {
	c := NewConn(socket)
	c.Compress(codec)
	return c
}

func framesOf(t testing.TB, codec Codec, payload []byte) *loop {
	t.Helper()
	socket := &loop{}
	if err := compressed(socket, codec).Command(payload); err != nil {
		t.Fatal(err)
	}
	return socket
}

func TestCompressedRoundTrip(t *testing.T) {
	for _, codec := range []Codec{Zlib(), Zstd(3), Zstd(22)} {
		for _, size := range []int{0, 1, minCompressed, writeSize, 3 * writeSize} {
			payload := bytes.Repeat([]byte("x"), size)
			socket := framesOf(t, codec, payload)
			if size >= minCompressed && socket.buffer.Len() > size/2 {
				t.Errorf("%v: %d bytes took %d", codec, size, socket.buffer.Len())
			}
			if got, err := compressed(socket, codec).ReadPacket(size); err != nil || !bytes.Equal(got, payload) {
				t.Errorf("%v: %d bytes came back as %d, %v", codec, size, len(got), err)
			}
		}
	}
}

func TestFrameMustHoldWhatItStates(t *testing.T) {
	const inflatedSizeAt = 4
	for _, codec := range []Codec{Zlib(), Zstd(3)} {
		for _, wrongBy := range []byte{1, 255} {
			socket := framesOf(t, codec, make([]byte, 1000))
			socket.buffer.Bytes()[inflatedSizeAt] += wrongBy
			if _, err := compressed(socket, codec).ReadPacket(MaxPart); !errors.Is(err, ErrBadFrame) {
				t.Errorf("%v: got %v", codec, err)
			}
		}
	}
}

func FuzzFrames(f *testing.F) {
	codecs := []Codec{Zlib(), Zstd(3)}
	for _, codec := range codecs {
		f.Add(framesOf(f, codec, make([]byte, 1000)).buffer.Bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, codec := range codecs {
			socket := &loop{buffer: *bytes.NewBuffer(data)}
			// A frame is at least a header, and inflates to at most MaxPart.
			if n, _ := io.Copy(io.Discard, compressed(socket, codec).Socket()); n > int64(len(data)/frameHeaderSize)*MaxPart {
				t.Errorf("%d bytes inflated to %d", len(data), n)
			}
		}
	})
}
