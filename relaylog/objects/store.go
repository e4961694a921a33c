// Package objects is the object storage in which the archive lives.
package objects

import (
	"bytes"
	"context"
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
	// Checksum returns the SHA256 that an object was put with, or "" if it has none.
	Checksum(ctx context.Context, key string) (string, error)
	// Get streams an object from offset to its end.
	Get(ctx context.Context, key string, offset int64) (io.ReadCloser, error)
	Remove(ctx context.Context, key string) error
	// Endpoint and String name the store; String alone does in messages.
	Endpoint() string
	String() string
}

// Info describes an object.
type Info struct {
	Size     int64
	Modified time.Time
}

// PutBytes stores a small object.
func PutBytes(ctx context.Context, store Store, key string, data []byte) error {
	digest, err := DigestOf(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return store.Put(ctx, key, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), digest)
}

// GetBytes returns a small object.
func GetBytes(ctx context.Context, store Store, key string) ([]byte, error) {
	body, err := store.Get(ctx, key, 0)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, 256<<20)) // the index of a 100 GB file is smaller
}
