package binlog

import (
	"errors"
	"fmt"
	"io"
	"sync"
)

// WindowSize is how much a Scanner reads at a time. With as much again for
// the output, it stays inside a core's second-level cache.
const WindowSize = 128 << 10

var windows = sync.Pool{New: func() any { return new([WindowSize]byte) }}

// Faults that a Scanner finds in the bytes, as opposed to errors of its source.
var (
	ErrTruncated = errors.New("the file ends inside an event")
	ErrSize      = errors.New("the event's size is impossible")
)

// Scanner walks the events of one file through a window. It checks sizes, not
// checksums. The bytes that it returns are read-only, and valid until its next call.
type Scanner struct {
	src    io.ReaderAt
	offset Offset // of the next event
	limit  Offset

	pooled *[WindowSize]byte
	window []byte // the file's bytes from start on
	start  Offset
	large  []byte // holds an event that is larger than the window
}

// NewScanner returns a Scanner over the events of src from offset up to limit.
func NewScanner(src io.ReaderAt, offset, limit Offset) *Scanner {
	return &Scanner{src: src, offset: offset, limit: limit}
}

// Offset is where the next event starts.
func (s *Scanner) Offset() Offset { return s.offset }

// Limit is where the scan ends.
func (s *Scanner) Limit() Offset { return s.limit }

// SetLimit moves the end of the scan, for a file that grows.
func (s *Scanner) SetLimit(limit Offset) { s.limit = limit }

// SeekTo moves to the event at offset. Inside the window this reads nothing.
func (s *Scanner) SeekTo(offset Offset) { s.offset = offset }

// Release gives the buffers back until the Scanner is next used.
func (s *Scanner) Release() {
	if s.pooled != nil {
		windows.Put(s.pooled)
	}
	s.pooled, s.window, s.large = nil, nil, nil
}

// Window returns the bytes from the next event on, at least all of that event
// or else WindowSize of it. The last event in them may be cut off. At the
// limit the error is io.EOF.
func (s *Scanner) Window() ([]byte, error) {
	if from, to := s.offset-s.start, min(s.limit-s.start, Offset(len(s.window))); from >= 0 && from+HeaderSize <= to {
		b := s.window[from:to]
		if size := Event(b).Size(); HeaderSize <= size && (size <= len(b) || len(b) == WindowSize && s.fits(size)) {
			return b, nil
		}
	}
	return s.fill()
}

func (s *Scanner) fits(size int) bool {
	return size <= MaxEventSize && s.offset+Offset(size) <= s.limit
}

func (s *Scanner) fill() ([]byte, error) {
	if s.offset >= s.limit {
		return nil, io.EOF
	}
	b, err := s.load()
	if err != nil {
		return nil, err
	}
	if len(b) < HeaderSize {
		return nil, ErrTruncated
	}
	switch size := Event(b).Size(); {
	case size < HeaderSize || size > MaxEventSize:
		return nil, fmt.Errorf("%w: %d bytes", ErrSize, size)
	case !s.fits(size):
		return nil, ErrTruncated
	}
	return b, nil
}

// load moves the window to the Scanner's offset.
func (s *Scanner) load() ([]byte, error) {
	if s.pooled == nil {
		s.pooled, _ = windows.Get().(*[WindowSize]byte)
	}
	s.window, s.start = nil, s.offset
	b := s.pooled[:min(WindowSize, s.limit-s.offset)]
	if err := s.read(b); err != nil {
		return nil, err
	}
	s.window = b
	return b, nil
}

func (s *Scanner) read(b []byte) error {
	n, err := s.src.ReadAt(b, int64(s.offset))
	switch {
	case n == len(b):
		return nil
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the file is shorter than %d bytes: %w", s.limit, io.ErrUnexpectedEOF)
	default:
		return err
	}
}

// Peek returns the next event without passing it. If it is larger than the
// window, only its start is returned: compare len with Size.
func (s *Scanner) Peek() (Event, error) {
	b, err := s.Window()
	if err != nil {
		return nil, err
	}
	return b[:min(len(b), Event(b).Size())], nil
}

// Skip passes the event that Peek returned.
func (s *Scanner) Skip(e Event) { s.offset += Offset(e.Size()) }

// Stream passes the event that Peek returned, and returns a reader of all its
// bytes, which stays valid while the file is open.
func (s *Scanner) Stream(e Event) *io.SectionReader {
	r := io.NewSectionReader(s.src, int64(s.offset), int64(e.Size()))
	s.Skip(e)
	return r
}

// Next returns the next event whole, however large, and passes it.
func (s *Scanner) Next() (Event, error) {
	e, err := s.Peek()
	if err != nil {
		return nil, err
	}
	if size := e.Size(); size > len(e) {
		if cap(s.large) < size {
			s.large = make([]byte, size)
		}
		e = s.large[:size]
		if err := s.read(e); err != nil {
			return nil, err
		}
	}
	s.Skip(e)
	return e, nil
}

// ReadFormat checks the magic bytes, reads the format description, and leaves
// the Scanner after it.
func (s *Scanner) ReadFormat() (Format, error) {
	if s.limit < FirstOffset {
		return Format{}, ErrTruncated
	}
	s.offset = 0
	head, err := s.load()
	if err != nil {
		return Format{}, err
	}
	switch string(head[:len(Magic)]) {
	case Magic:
	case "\xfdbin":
		return Format{}, errors.New("the file is encrypted (binlog_encryption): read it through its server or a relay, which send it decrypted")
	default:
		return Format{}, errors.New("not a binary log: the file does not start with the magic bytes of one")
	}
	s.offset = FirstOffset
	e, err := s.Next()
	if errors.Is(err, io.EOF) {
		err = ErrTruncated
	}
	if err != nil {
		return Format{}, err
	}
	return ParseFormat(e)
}
