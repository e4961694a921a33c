package upstream

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

// However the bytes fall into reads, none waits in an open batch while Read does.
func TestBatchEndsBeforeReadWaits(t *testing.T) {
	const buffer = 4 << 10
	for _, size := range []int{1, buffer - 1, buffer, 3 * buffer, readSize, 3*floodBytes + 1} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		s, err := dial(t.Context(), listener.Addr().String(), time.Time{})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		source, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		defer source.Close()
		go func() { _, _ = source.Write(make([]byte, size)) }()

		received, stored := 0, 0
		s.endBatch = func() (bool, error) {
			if received-stored >= readSize+buffer {
				t.Errorf("a batch has %d bytes", received-stored)
			}
			if stored = received; stored == size {
				return false, io.ErrNoProgress
			}
			return false, nil
		}
		for b := make([]byte, buffer); err == nil; {
			var n int
			n, err = s.Read(b)
			received += n
		}
		if !errors.Is(err, io.ErrNoProgress) {
			t.Errorf("%d of %d bytes are stored: %v", stored, size, err)
		}
	}
}
