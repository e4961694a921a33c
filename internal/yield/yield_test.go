package yield

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestAWaitingReaderRunsWhileTheOnlyCoreIsBusy(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	var (
		received atomic.Int32
		reader   sync.WaitGroup
	)
	reader.Go(func() {
		defer r.Close()
		for {
			if _, err := r.Read(make([]byte, 1)); err != nil {
				return
			}
			received.Add(1)
		}
	})
	defer reader.Wait()
	defer w.Close()

	// With runtime.Gosched in its place, each byte takes thousands of turns.
	const bytes, turnsEach = 200, 20
	turns := 0
	for sent := range int32(bytes) {
		if _, err := w.Write([]byte{0}); err != nil {
			t.Fatal(err)
		}
		for ; received.Load() <= sent; turns++ {
			ToNetwork()
		}
	}
	if turns > bytes*turnsEach {
		t.Errorf("%d bytes took %d turns", bytes, turns)
	}
}
