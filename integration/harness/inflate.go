package harness

import (
	"bufio"
	"bytes"
	"io"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// Compression is an algorithm of the compressed protocol, as its capability flag.
type Compression uint32

// The algorithms. The zero value is none.
const (
	Zlib = Compression(mysql.CLIENT_COMPRESS)
	Zstd = Compression(mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM)
)

// inflater reads the packets inside the frames of the compressed protocol.
type inflater struct {
	frames    *bufio.Reader
	algorithm Compression

	zlib             io.ReadCloser
	zstd             *zstd.Decoder
	packed, inflated []byte
	unread           []byte
}

func (f *inflater) Read(b []byte) (int, error) {
	for len(f.unread) == 0 {
		if err := f.nextFrame(); err != nil {
			return 0, err
		}
	}
	n := copy(b, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

func (f *inflater) nextFrame() error {
	var header [7]byte
	if _, err := io.ReadFull(f.frames, header[:]); err != nil {
		return err
	}
	size, inflatedSize := int(mysql.FixedLengthInt(header[:3])), int(mysql.FixedLengthInt(header[4:]))
	f.packed = slices.Grow(f.packed[:0], size)[:size]
	if _, err := io.ReadFull(f.frames, f.packed); err != nil {
		return err
	}
	if inflatedSize == 0 { // stored as it is
		f.unread = f.packed
		return nil
	}
	f.inflated = slices.Grow(f.inflated[:0], inflatedSize)[:inflatedSize]
	f.unread = f.inflated
	if f.algorithm == Zlib {
		return f.inflateZlib()
	}
	return f.inflateZstd()
}

func (f *inflater) inflateZlib() (err error) {
	if resetter, ok := f.zlib.(zlib.Resetter); ok {
		err = resetter.Reset(bytes.NewReader(f.packed), nil)
	} else {
		f.zlib, err = zlib.NewReader(bytes.NewReader(f.packed))
	}
	if err == nil {
		_, err = io.ReadFull(f.zlib, f.unread)
	}
	return err
}

func (f *inflater) inflateZstd() (err error) {
	if f.zstd == nil {
		if f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
			return err
		}
	}
	f.unread, err = f.zstd.DecodeAll(f.packed, f.inflated[:0])
	return err
}
