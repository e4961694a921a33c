// Package objectstest is an object store in memory that fails when told to.
package objectstest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing/iotest"
	"time"

	"github.com/mysql-relay/relay/relaylog/objects"
)

// ErrAway wraps io.EOF, as the error of a request to a server that is killed does.
var ErrAway = fmt.Errorf("the store hung up: %w", io.EOF)

// Store is an objects.Store.
type Store struct {
	mu      sync.Mutex
	objects map[string]object
	fails   func(operation, key string) bool
	cutAt   int
}

type object struct {
	data     []byte
	checksum string
	modified time.Time
}

// New returns an empty store.
func New() *Store { return &Store{objects: map[string]object{}} }

// Fail makes every request fail for which fails is true. Requests are named
// list, put, checksum, get and remove; stored is a put that has taken effect.
func (s *Store) Fail(fails func(operation, key string) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fails = fails
}

// CutBodies breaks every download after n bytes, or with 0 none.
func (s *Store) CutBodies(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cutAt = n
}

// Edit changes an object's bytes behind its checksum.
func (s *Store) Edit(key string, edit func([]byte) []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.objects[key]
	o.data = edit(slices.Clone(o.data))
	s.objects[key] = o
}

// request runs do under the lock, unless the request is to fail.
func (s *Store) request(ctx context.Context, operation, key string, do func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fails != nil && s.fails(operation, key) {
		return ErrAway
	}
	if _, there := s.objects[key]; !there && (operation == "get" || operation == "checksum") {
		return objects.ErrNotFound
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return do()
}

// List implements objects.Store.
func (s *Store) List(ctx context.Context) (map[string]objects.Info, error) {
	listed := map[string]objects.Info{}
	return listed, s.request(ctx, "list", "", func() error {
		for key, o := range s.objects {
			listed[key] = objects.Info{Size: int64(len(o.data)), Modified: o.modified}
		}
		return nil
	})
}

// Put implements objects.Store.
func (s *Store) Put(ctx context.Context, key string, data *io.SectionReader, digest objects.Digest) error {
	err := s.request(ctx, "put", key, func() error {
		all, err := io.ReadAll(data)
		if err == nil {
			s.objects[key] = object{all, digest.SHA256, time.Now()}
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.request(ctx, "stored", key, func() error { return nil })
}

// Checksum implements objects.Store.
func (s *Store) Checksum(ctx context.Context, key string) (checksum string, _ error) {
	err := s.request(ctx, "checksum", key, func() error {
		checksum = s.objects[key].checksum
		return nil
	})
	return checksum, err
}

// Get implements objects.Store.
func (s *Store) Get(ctx context.Context, key string, offset int64) (io.ReadCloser, error) {
	var body io.Reader
	err := s.request(ctx, "get", key, func() error {
		data := s.objects[key].data
		data = data[min(offset, int64(len(data))):]
		if body = bytes.NewReader(data); s.cutAt > 0 && s.cutAt < len(data) {
			body = io.MultiReader(bytes.NewReader(data[:s.cutAt]), iotest.ErrReader(io.ErrUnexpectedEOF))
		}
		return nil
	})
	return io.NopCloser(body), err
}

// Remove implements objects.Store.
func (s *Store) Remove(ctx context.Context, key string) error {
	return s.request(ctx, "remove", key, func() error {
		delete(s.objects, key)
		return nil
	})
}

// Endpoint implements objects.Store.
func (*Store) Endpoint() string { return "memory" }

func (*Store) String() string { return "s3://test" }
