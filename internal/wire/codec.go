package wire

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// Codec is a compression algorithm. Frames are independent of each other, so
// all connections share a few compressors and an idle one holds none.
type Codec interface {
	// String returns MySQL's name for the algorithm.
	String() string
	deflate(to *bytes.Buffer, content []byte)
	// inflate fills all of content.
	inflate(content, packed []byte) error
}

// Zlib returns the codec of CLIENT_COMPRESS.
func Zlib() Codec { return zlibCodec{} }

// Zstd returns the codec of CLIENT_ZSTD_COMPRESSION_ALGORITHM, for a level from 1 to 22.
func Zstd(level int) Codec {
	// At MySQL's default of 3, the library's fastest level sends about as many
	// bytes as mysqld. Its best one is too slow for a link.
	speed := zstd.SpeedBetterCompression
	if level <= 3 {
		speed = zstd.SpeedFastest
	} else if level <= 7 {
		speed = zstd.SpeedDefault
	}
	return zstdCodec{zstdEncoders[speed]()}
}

type zlibCodec struct{}

func (zlibCodec) String() string { return "zlib" }

// zlibLevel sends no more than mysqld does, since frames are ten times as large.
// Higher ones take twice the time to save a hundredth.
const zlibLevel = 2

var (
	zlibWriters = sync.Pool{New: func() any { return must(zlib.NewWriterLevel(nil, zlibLevel)) }}
	zlibReaders sync.Pool
)

func (zlibCodec) deflate(to *bytes.Buffer, content []byte) {
	w, _ := zlibWriters.Get().(*zlib.Writer)
	defer zlibWriters.Put(w)
	w.Reset(to)
	_, _ = w.Write(content) // a bytes.Buffer takes every write
	_ = w.Close()
}

type zlibReader interface {
	io.Reader
	zlib.Resetter
}

func (zlibCodec) inflate(content, packed []byte) error {
	r, reused := zlibReaders.Get().(zlibReader)
	if reused {
		if err := r.Reset(bytes.NewReader(packed), nil); err != nil {
			return err
		}
	} else {
		fresh, err := zlib.NewReader(bytes.NewReader(packed))
		if err != nil {
			return err
		}
		r, _ = fresh.(zlibReader)
	}
	defer zlibReaders.Put(r)
	if _, err := io.ReadFull(r, content); err != nil {
		return err
	}
	// Reading on to the end checks the checksum.
	extra, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	if extra > 0 {
		return io.ErrShortBuffer
	}
	return err
}

type zstdCodec struct{ encoder *zstd.Encoder }

func (zstdCodec) String() string { return "zstd" }

var (
	zstdEncoders = map[zstd.EncoderLevel]func() *zstd.Encoder{
		zstd.SpeedFastest:           zstdEncoder(zstd.SpeedFastest),
		zstd.SpeedDefault:           zstdEncoder(zstd.SpeedDefault),
		zstd.SpeedBetterCompression: zstdEncoder(zstd.SpeedBetterCompression),
	}
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true)))
	})
)

func zstdEncoder(level zstd.EncoderLevel) func() *zstd.Encoder {
	const window = 256 << 10 // covers a whole write buffer
	return sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithWindowSize(window), zstd.WithEncoderCRC(false)))
	})
}

func (c zstdCodec) deflate(to *bytes.Buffer, content []byte) {
	to.Write(c.encoder.EncodeAll(content, to.AvailableBuffer()))
}

func (zstdCodec) inflate(content, packed []byte) error {
	inflated, err := zstdDecoder().DecodeAll(packed, content[:0:len(content)])
	if err == nil && copy(content, inflated) != len(content) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// must is for constructors that fail only on a wrong constant.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
