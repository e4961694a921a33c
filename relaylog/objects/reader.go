package objects

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
)

const (
	// historySize lets a reader step back over a transaction without a new request.
	historySize = 8 * blockSize
	// attempts is how often a block is asked for before a read gives up.
	attempts = 2
)

var histories = sync.Pool{New: func() any { return new([historySize]byte) }}

// Reader reads an object at any offset, and is made for reads that mostly go
// forward. One request streams the rest of the object, so the connection's
// window reads ahead while the caller works. No byte is returned before its
// block has been checked. A Reader serves one goroutine.
type Reader struct {
	store Store
	key   string
	size  int64

	ctx      context.Context // ReadAt has none of its own
	cancel   context.CancelFunc
	starting sync.WaitGroup

	sums    blockSums
	hasSums bool // or the store has said that there are none
	body    io.ReadCloser
	// history is a ring that holds the object's bytes from start to end; body goes on at end.
	history    *[historySize]byte
	start, end int64
}

// NewReader returns a Reader of an object of known size. It asks for nothing yet.
func NewReader(ctx context.Context, store Store, key string, size int64) *Reader {
	r := &Reader{store: store, key: key, size: size}
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r
}

// Start begins to fetch the object in the background. Call it before any read.
func (r *Reader) Start() {
	r.starting.Go(func() { _ = r.receive() }) // the first read tries again, and reports
}

// ReadAt implements io.ReaderAt. The error is io.EOF only at the object's end,
// and never wraps that, though a broken connection's error does.
func (r *Reader) ReadAt(b []byte, offset int64) (n int, err error) {
	r.starting.Wait()
	if offset < r.start || offset > r.end+historySize {
		r.hangUp()
		r.start = offset - offset%blockSize
		r.end = r.start
	}
	for n < len(b) {
		at := offset + int64(n)
		switch {
		case at >= r.size:
			return n, io.EOF
		case at < r.end:
			n += copy(b[n:], r.stretch(at, r.end))
		default:
			if err := r.receive(); errors.Is(err, io.EOF) {
				return n, errors.New(err.Error())
			} else if err != nil {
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

// receive adds the next block to the history.
func (r *Reader) receive() (err error) {
	if r.history == nil {
		r.history, _ = histories.Get().(*[historySize]byte)
	}
	end := min(r.size, r.end+blockSize)
	r.start = max(r.start, end-historySize)
	block := r.stretch(r.end, end)
	// A store hangs up on a reader that has paused for long, and a link may flip a bit.
	for range attempts {
		if err := r.connect(); err != nil {
			return err
		}
		if r.sums != nil && r.sums.blocks() != (r.size+blockSize-1)/blockSize {
			return fmt.Errorf("%v/%s, of %d bytes: %w", r.store, r.key, r.size, ErrCorrupt)
		}
		if _, err = io.ReadFull(r.body, block); err != nil {
			err = fmt.Errorf("reading %v/%s: %w", r.store, r.key, err)
		} else if !r.sums.admits(r.end, block) {
			err = fmt.Errorf("%v/%s, bytes %d to %d: %w", r.store, r.key, r.end, end, ErrCorrupt)
		} else {
			r.end = end
			return nil
		}
		r.hangUp()
	}
	return err
}

func (r *Reader) connect() error {
	if r.body != nil {
		return nil
	}
	var fetching sync.WaitGroup
	var noSums error
	if !r.hasSums {
		fetching.Go(func() { r.sums, noSums = fetchSums(r.ctx, r.store, r.key) })
	}
	body, err := r.store.Get(r.ctx, r.key, r.end)
	fetching.Wait()
	if r.hasSums = noSums == nil; err != nil {
		return err
	}
	if r.body = body; noSums != nil {
		r.hangUp()
	}
	return noSums
}

func (r *Reader) hangUp() {
	if r.body != nil {
		_ = r.body.Close() // only read
		r.body = nil
	}
}

// Close ends the request.
func (r *Reader) Close() {
	r.cancel()
	r.starting.Wait()
	if r.hangUp(); r.history != nil {
		histories.Put(r.history)
		r.history, r.start = nil, r.end
	}
}
