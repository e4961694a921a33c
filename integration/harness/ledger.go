package harness

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// LedgerTable has no key, so a transaction applied twice shows as surely as a lost one.
const LedgerTable = "ledger.entries"

var lastEntry atomic.Int64

// CreateLedger creates LedgerTable.
func (m *MySQL) CreateLedger(t T) {
	t.Helper()
	m.Exec(t, "CREATE DATABASE ledger", "CREATE TABLE "+LedgerTable+" (id BIGINT, note LONGBLOB)")
}

// Entry returns an INSERT of a new row into LedgerTable, with a note of size bytes.
func Entry(size int) string { return entry(lastEntry.Add(1), size) }

func entry(id int64, size int) string {
	return fmt.Sprintf("INSERT INTO %s VALUES (%d, REPEAT('n', %d))", LedgerTable, id, size)
}

// Commit writes n small transactions to LedgerTable.
func (m *MySQL) Commit(t T, n int) {
	t.Helper()
	statements := make([]string, n)
	for i := range statements {
		statements[i] = Entry(20)
	}
	m.Exec(t, statements...)
}

// Writers are clients that keep committing to LedgerTable, and remember what succeeded.
type Writers struct {
	stopped atomic.Bool
	running sync.WaitGroup

	mu        sync.Mutex
	committed []string
}

// StartWriters starts n clients that pause between transactions. Each ends at its first error.
func (m *MySQL) StartWriters(t T, n int, pause time.Duration) *Writers {
	t.Helper()
	w := &Writers{}
	t.Cleanup(func() { w.Stop() })
	for range n {
		session := m.Connect(t)
		w.running.Go(func() {
			for ; !w.stopped.Load(); time.Sleep(pause) {
				id := lastEntry.Add(1)
				for _, statement := range []string{"BEGIN", entry(id, 10), entry(id, 300), "COMMIT"} {
					if _, err := session.TryQuery(statement); err != nil {
						return
					}
				}
				w.mu.Lock()
				w.committed = append(w.committed, strconv.FormatInt(id, 10))
				w.mu.Unlock()
			}
		})
	}
	return w
}

// Committed returns the id of each transaction that a client has seen succeed.
func (w *Writers) Committed() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.committed)
}

// WaitMore waits for n further commits.
func (w *Writers) WaitMore(t T, n int) {
	t.Helper()
	want := len(w.Committed()) + n
	Eventually(t, func() error {
		if got := len(w.Committed()); got < want {
			return fmt.Errorf("%d commits, want %d", got, want)
		}
		return nil
	})
}

// Stop ends the clients and returns Committed.
func (w *Writers) Stop() []string {
	w.stopped.Store(true)
	w.running.Wait()
	return w.Committed()
}
