package binlog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// Fields at the start of a Transaction_payload event, each written as type,
// length and value.
const (
	payloadEnd = iota
	payloadSize
	payloadCompression
	payloadPlainSize
)

// Values of the compression field.
const (
	compressionZstd = 0
	compressionNone = 255
)

// zstd's highest level, which MySQL allows, uses a window of this size.
const maxZstdWindow = 128 << 20

// Payload is the head of a compressed transaction.
type Payload struct {
	Start      int   // of the compressed bytes, from the start of the event
	Size       int64 // of the compressed bytes
	PlainSize  int64
	Compressed bool
}

// ParsePayload reads the head of a Transaction_payload event, of which e may
// be only the start.
func ParsePayload(e Event) (Payload, error) {
	var p Payload
	c := Cursor{Rest: e[HeaderSize:]}
	for field := c.Packed(); field != payloadEnd; field = c.Packed() {
		value := Cursor{Rest: c.Bytes(int(c.Packed()))}
		switch v := value.Packed(); field {
		case payloadSize:
			p.Size = int64(v)
		case payloadPlainSize:
			p.PlainSize = int64(v)
		case payloadCompression:
			if p.Compressed = v == compressionZstd; !p.Compressed && v != compressionNone {
				return p, fmt.Errorf("a transaction is compressed by unknown method %d", v)
			}
		}
	}
	p.Start = len(e) - len(c.Rest)
	if c.Short || p.Size < 0 || p.Size > int64(e.Size()-p.Start) {
		return p, malformed(KindPayload)
	}
	return p, nil
}

// PayloadReader yields the events inside compressed transactions, one in
// memory at a time. They have no checksums and no positions, so read them with
// the zero Format. The zero value is ready for Reset.
type PayloadReader struct {
	decoder *zstd.Decoder
	plain   *bufio.Reader
	event   []byte
}

// Reset starts on the event whose head is p and whose bytes are in src.
func (r *PayloadReader) Reset(p Payload, src io.ReaderAt) (err error) {
	if r.decoder == nil {
		// With one thread the decoder starts no goroutine and needs no Close.
		r.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return err
		}
		r.plain = bufio.NewReaderSize(nil, 32<<10)
	}
	data := io.NewSectionReader(src, int64(p.Start), p.Size)
	if !p.Compressed {
		r.plain.Reset(data)
		return nil
	}
	r.plain.Reset(r.decoder)
	return r.decoder.Reset(data)
}

// Next returns the next event, valid until the next call, or io.EOF.
func (r *PayloadReader) Next() (Event, error) {
	header, err := r.plain.Peek(HeaderSize)
	if len(header) == 0 && errors.Is(err, io.EOF) {
		return nil, io.EOF
	}
	if err == nil {
		size := Event(header).Size()
		if size < HeaderSize || size > MaxEventSize {
			return nil, fmt.Errorf("inside a compressed transaction: %w", ErrSize)
		}
		r.event = slices.Grow(r.event[:0], size)[:size]
		_, err = io.ReadFull(r.plain, r.event)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, fmt.Errorf("inside a compressed transaction: %w", err)
	}
	return r.event, nil
}
