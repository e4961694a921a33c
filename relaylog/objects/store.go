// Package objects is the object storage in which the archive lives.
package objects

import (
	"context"
	"crypto/md5" //nolint:gosec // S3's check of a transfer, beside SHA-256
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"time"
)

// ErrNotFound means that the store answered, and has no such object.
var ErrNotFound = errors.New("no such object")

// Store holds objects by key. An object appears whole or not at all.
type Store interface {
	// List returns every object, however many there are.
	List(ctx context.Context) (map[string]Info, error)
	// Put stores an object, which the store checks against the digest.
	Put(ctx context.Context, key string, data *io.SectionReader, digest Digest) error
	// Checksum returns the SHA256 that an object was put with.
	Checksum(ctx context.Context, key string) (string, error)
	// Get streams an object from offset to its end.
	Get(ctx context.Context, key string, offset int64) (io.ReadCloser, error)
	Remove(ctx context.Context, key string) error
	// String names the store in messages.
	String() string
}

// Info describes an object.
type Info struct {
	Size     int64
	Modified time.Time
}

// Digest holds the checksums of an object's bytes.
type Digest struct {
	MD5    []byte
	SHA256 string // in hexadecimal
}

// DigestOf reads r to its end.
func DigestOf(r io.Reader) (Digest, error) {
	weak, strong := md5.New(), sha256.New() //nolint:gosec // as above
	_, err := io.CopyBuffer(io.MultiWriter(weak, strong), r, make([]byte, 256<<10))
	return Digest{weak.Sum(nil), hex.EncodeToString(strong.Sum(nil))}, err
}
