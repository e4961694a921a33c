package filter

import (
	"hash/maphash"
	"math/rand/v2"
	"sync/atomic"
)

// memo is a cache that any number of goroutines read without a lock. A key may
// stand in either of two slots. The zero value is empty.
type memo[V any] struct {
	slots atomic.Pointer[memoSlots[V]]
}

// memoSlots has a power of two for its length.
type memoSlots[V any] []atomic.Pointer[memoEntry[V]]

type memoEntry[V any] struct {
	key   string
	value *V
}

var memoSeed = maphash.MakeSeed()

func (s memoSlots[V]) choices(key []byte) [2]*atomic.Pointer[memoEntry[V]] {
	hash, mask := maphash.Bytes(memoSeed, key), uint64(len(s)-1)
	return [...]*atomic.Pointer[memoEntry[V]]{&s[hash&mask], &s[hash>>32&mask]}
}

func (m *memo[V]) get(key []byte) *V {
	if slots := m.slots.Load(); slots != nil {
		for _, slot := range slots.choices(key) {
			if e := slot.Load(); e != nil && e.key == string(key) {
				return e.value
			}
		}
	}
	return nil
}

// put keeps a value, which must not change afterwards. If there is no room for
// it, the memo starts anew at twice the size, or at the limit forgets another.
func (m *memo[V]) put(key []byte, value *V, limit int) {
	const firstSize = 128
	e, size := &memoEntry[V]{string(key), value}, firstSize
	if slots := m.slots.Load(); slots != nil {
		choices := slots.choices(key)
		if choices[0].CompareAndSwap(nil, e) || choices[1].CompareAndSwap(nil, e) {
			return
		}
		if size = 2 * len(*slots); size > limit {
			choices[rand.IntN(2)].Store(e) //nolint:gosec // only speed depends on it
			return
		}
	}
	slots := make(memoSlots[V], size)
	slots.choices(key)[0].Store(e)
	m.slots.Store(&slots)
}
