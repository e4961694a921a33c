package wire

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"testing/iotest"
)

// tape is a socket that plays one stream and records another.
type tape struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (t *tape) Read(b []byte) (int, error)  { return t.in.Read(b) }
func (t *tape) Write(b []byte) (int, error) { return t.out.Write(b) }

func TestPayloadsSurviveSplitting(t *testing.T) {
	source := bytes.Repeat([]byte("0123456789a"), 2*MaxPart/11+1)
	sizes := []int{0, 1, writeSize - HeaderSize, writeSize, MaxPart - 1, MaxPart, MaxPart + 1, 2 * MaxPart, 7}
	var socket tape
	w := NewConn(&socket)
	for _, size := range sizes {
		if err := w.WritePacket(source[:size/2], source[size/2:size]); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	r := NewConn(&tape{in: iotest.HalfReader(&socket.out)})
	for _, size := range sizes {
		if got, err := r.ReadPacket(2 * MaxPart); err != nil || !bytes.Equal(got, source[:size]) {
			t.Fatalf("a payload of %d bytes arrives as %d (%v)", size, len(got), err)
		}
	}
	if _, err := r.ReadPacket(1); !errors.Is(err, io.EOF) {
		t.Fatalf("after the last: %v", err)
	}
}

func TestBadPackets(t *testing.T) {
	for stream, want := range map[string]error{
		"\xff\xff\xff\x00":    ErrTooLarge, // refused before its bytes arrive
		"\x01\x00\x00\x05x":   ErrOutOfOrder,
		"\x05\x00\x00\x00abc": io.ErrUnexpectedEOF,
		"\x05\x00":            io.ErrUnexpectedEOF,
	} {
		if _, err := NewConn(&tape{in: bytes.NewBufferString(stream)}).ReadPacket(100); !errors.Is(err, want) {
			t.Errorf("%q gives %v, not %v", stream, err, want)
		}
	}
}

func FuzzReadPacket(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00a\x00\x00\x00\x01\x02\x00\x00\x02bc"))
	f.Add([]byte("\xff\xff\xff\x00"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		socket := &tape{in: iotest.OneByteReader(bytes.NewReader(stream))}
		r, w := NewConn(socket), NewConn(socket)
		for payload, err := r.ReadPacket(1000); err == nil; payload, err = r.ReadPacket(1000) {
			_ = w.WritePacket(payload) // a tape takes anything
		}
		if _ = w.Flush(); !bytes.HasPrefix(stream, socket.out.Bytes()) {
			t.Fatalf("%q is written back as %q", stream, socket.out.Bytes())
		}
	})
}
