package objects

import (
	"context"
	"crypto/md5" //nolint:gosec // S3's check of a transfer, beside SHA-256
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
)

// blockSize is the stretch of an object that one sum covers. It is part of the archive's format.
const blockSize = 256 << 10

// ErrCorrupt means that an object's bytes are not those that were uploaded.
var ErrCorrupt = errors.New("the object does not match its checksum")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// blockSums holds a CRC-32C for each block, so that a reader need not reach an
// object's end to learn that it is sound.
type blockSums []byte

func (s blockSums) add(block []byte) blockSums {
	return binary.LittleEndian.AppendUint32(s, crc32.Checksum(block, castagnoli))
}

func (s blockSums) blocks() int64 { return int64(len(s) / crc32.Size) }

func (s blockSums) admits(offset int64, block []byte) bool {
	return s == nil || binary.LittleEndian.Uint32(s[offset/blockSize*crc32.Size:]) == crc32.Checksum(block, castagnoli)
}

// SumsKey is where the sums of an object's blocks are kept.
func SumsKey(key string) string { return "sums/" + key + ".crc" }

// fetchSums returns nil if an object has no sums, as when it was copied in by
// hand, or if they are themselves damaged.
func fetchSums(ctx context.Context, store Store, key string) (blockSums, error) {
	data, err := GetBytes(ctx, store, SumsKey(key))
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	if n := len(data) - crc32.Size; n > 0 && blockSums(data[n:]).admits(0, data[:n]) {
		return data[:n], nil
	}
	return nil, nil
}

// Digest holds the checksums of an object's bytes.
type Digest struct {
	MD5    []byte
	SHA256 string // in hexadecimal
	blocks blockSums
}

// DigestOf reads r to its end.
func DigestOf(r io.Reader) (Digest, error) {
	weak, strong := md5.New(), sha256.New() //nolint:gosec // as above
	var blocks blockSums
	for block := make([]byte, blockSize); ; {
		// Not io.ReadFull, whose error for a short block is also that of a broken transfer.
		n, err := 0, error(nil)
		for n < len(block) && err == nil {
			var more int
			more, err = r.Read(block[n:])
			n += more
		}
		if n > 0 {
			weak.Write(block[:n])
			strong.Write(block[:n])
			blocks = blocks.add(block[:n])
		}
		if err == io.EOF { //nolint:errorlint // one that is wrapped is a broken connection
			return Digest{weak.Sum(nil), hex.EncodeToString(strong.Sum(nil)), blocks}, nil
		}
		if err != nil {
			return Digest{}, err
		}
	}
}

// Sums returns what belongs under SumsKey: the blocks' sums, then a sum of those.
func (d Digest) Sums() []byte { return d.blocks.add(d.blocks) }
