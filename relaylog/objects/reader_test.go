package objects_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/mysql-relay/relay/relaylog/objects"
	"github.com/mysql-relay/relay/relaylog/objects/objectstest"
)

const (
	key   = "series/binlog.000001"
	block = 256 << 10
)

func stored(t *testing.T, size int) (*objectstest.Store, []byte) {
	t.Helper()
	store, data := objectstest.New(), make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	digest, err := objects.DigestOf(bytes.NewReader(data))
	if err = errors.Join(err, objects.PutBytes(t.Context(), store, key, data), objects.PutBytes(t.Context(), store, objects.SumsKey(key), digest.Sums())); err != nil {
		t.Fatal(err)
	}
	return store, data
}

func readAll(t *testing.T, store objects.Store, size int) ([]byte, error) {
	t.Helper()
	r := objects.NewReader(t.Context(), store, key, int64(size))
	defer r.Close()
	r.Start()
	data := make([]byte, size)
	n, err := r.ReadAt(data, 0)
	return data[:n], err
}

func TestReadsAnywhereOverAFaultyLink(t *testing.T) {
	for _, size := range []int{1, block, 20*block + 77} {
		store, data := stored(t, size)
		chance := rand.New(rand.NewPCG(1, uint64(size)))
		store.CutBodies(3*block + 5)
		store.Fail(func(string, string) bool { return chance.IntN(9) == 0 })
		r := objects.NewReader(t.Context(), store, key, int64(size))
		sound := 0
		for range 400 {
			offset := chance.IntN(size + 1)
			b := make([]byte, chance.IntN(3*block))
			n, err := r.ReadAt(b, int64(offset))
			if !bytes.Equal(b[:n], data[offset:offset+n]) || (n == len(b)) != (err == nil) || errors.Is(err, io.EOF) != (offset+n == size && n < len(b)) {
				t.Fatalf("size %d: %d bytes at %d gave %d, %v", size, len(b), offset, n, err)
			}
			if err == nil || errors.Is(err, io.EOF) {
				sound++
			}
		}
		if r.Close(); sound < 200 {
			t.Errorf("size %d: only %d reads worked", size, sound)
		}
	}
}

func TestReadingForwardTakesOneRequest(t *testing.T) {
	store, data := stored(t, 30*block)
	requests := 0
	store.Fail(func(_, asked string) bool {
		if asked == key {
			requests++
		}
		return false
	})
	r := objects.NewReader(t.Context(), store, key, int64(len(data)))
	defer r.Close()
	b := make([]byte, block/2)
	for offset := 0; offset+len(b) <= len(data); offset += len(b) - 100 {
		for _, at := range []int{offset, max(0, offset-4*block)} { // as a filter steps back over a transaction
			if _, err := r.ReadAt(b, int64(at)); err != nil || !bytes.Equal(b, data[at:at+len(b)]) {
				t.Fatalf("at %d: %v", at, err)
			}
		}
	}
	if requests != 1 {
		t.Errorf("%d requests", requests)
	}
}

func TestNoDamagedByteIsReturned(t *testing.T) {
	const size = 3*block + 9
	flip := func(at int) func([]byte) []byte {
		return func(b []byte) []byte {
			b[at] ^= 1
			return b
		}
	}
	for _, at := range []int{0, block - 1, block, size - 1} {
		store, _ := stored(t, size)
		store.Edit(key, flip(at))
		if got, err := readAll(t, store, size); !errors.Is(err, objects.ErrCorrupt) || len(got) > at {
			t.Errorf("a flip at %d: %d bytes, %v", at, len(got), err)
		}
	}

	// An object that is cut short may be listed with its new size.
	for _, left := range []int{2 * block, 2*block + 1} {
		store, _ := stored(t, size)
		store.Edit(key, func(b []byte) []byte { return b[:left] })
		if _, err := readAll(t, store, left); !errors.Is(err, objects.ErrCorrupt) {
			t.Errorf("cut to %d bytes: %v", left, err)
		}
	}

	store, data := stored(t, size)
	store.Edit(objects.SumsKey(key), flip(1))
	if got, err := readAll(t, store, size); err != nil || !bytes.Equal(got, data) {
		t.Errorf("with damaged sums: %v", err)
	}
}

func FuzzSums(f *testing.F) {
	digest, _ := objects.DigestOf(bytes.NewReader([]byte("binlog")))
	f.Add(digest.Sums())
	f.Add([]byte{1, 2, 3, 4, 5})
	f.Fuzz(func(t *testing.T, sums []byte) {
		store, data := stored(t, 6)
		store.Edit(objects.SumsKey(key), func([]byte) []byte { return sums })
		if got, err := readAll(t, store, len(data)); err == nil && !bytes.Equal(got, data) {
			t.Fatal("other bytes")
		}
	})
}
