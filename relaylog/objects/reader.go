package objects

import (
	"context"
	"errors"
	"io"
	"sync"
)

const (
	// historySize lets a reader step back over a transaction without a new request.
	historySize = 2 << 20
	// attempts is how often a read starts a request before it gives up.
	attempts = 2
)

var histories = sync.Pool{New: func() any { return new([historySize]byte) }}

// Reader reads an object at any offset, and is made for reads that mostly go
// forward. One request streams the rest of the object, so the connection's
// window reads ahead while the caller works. It serves one goroutine.
type Reader struct {
	store Store
	key   string
	size  int64

	body io.ReadCloser
	// history is a ring that holds the object's bytes from start to end; body goes on at end.
	history    *[historySize]byte
	start, end int64
}

// NewReader returns a Reader of an object of known size. It asks for nothing yet.
func NewReader(store Store, key string, size int64) *Reader {
	return &Reader{store: store, key: key, size: size}
}

// ReadAt implements io.ReaderAt.
func (r *Reader) ReadAt(b []byte, offset int64) (n int, err error) {
	if r.history == nil {
		r.history, _ = histories.Get().(*[historySize]byte)
	}
	if offset < r.start || offset > r.end+historySize {
		r.hangUp()
		r.start, r.end = offset, offset
	}
	for n < len(b) {
		at := offset + int64(n)
		switch {
		case at >= r.size:
			return n, io.EOF
		case at < r.end:
			n += copy(b[n:], r.stretch(at, r.end))
		default:
			if err := r.receive(); err != nil {
				return n, err
			}
		}
	}
	return n, nil
}

// stretch returns as much of the ring from one offset to another as lies in one piece.
func (r *Reader) stretch(from, to int64) []byte {
	i := from % historySize
	return r.history[i:min(historySize, i+to-from)]
}

// receive adds to the history what has arrived, at least a byte.
func (r *Reader) receive() (err error) {
	for range attempts {
		if r.body == nil {
			// The store's own deadlines bound the wait; ReadAt has no context.
			if r.body, err = r.store.Get(context.Background(), r.key, r.end); err != nil {
				r.body = nil
				return err
			}
		}
		var n int
		n, err = io.ReadAtLeast(r.body, r.stretch(r.end, min(r.size, r.end+historySize/8)), 1)
		if r.end += int64(n); n > 0 {
			r.start = max(r.start, r.end-historySize)
			return nil
		}
		r.hangUp() // as a store does to a reader that has paused for long
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return err
}

func (r *Reader) hangUp() {
	if r.body != nil {
		_ = r.body.Close() // only read
		r.body = nil
	}
}

// Close ends the request.
func (r *Reader) Close() error {
	if r.hangUp(); r.history != nil {
		histories.Put(r.history)
		r.history, r.start = nil, r.end
	}
	return nil
}
