// Package harness runs real MySQL servers and the relay binary on loopback, for
// the integration tests, the benchmark and the demo.
//
// The relay is a black box here: it is driven through its command line, its
// configuration file, its port and relay.index, and none of its packages is
// imported. A bug in a codec therefore cannot hide by being on both sides.
//
//	primary := harness.StartMySQL(t, harness.MySQL84)
//	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr()})
//	replica := harness.StartMySQL(t, harness.MySQL84)
//	replica.Follow(t, relay.Endpoint, harness.ByGTID)
//	primary.Exec(t, "CREATE DATABASE shop")
//	replica.WaitApplied(t, primary)
//	harness.EqualTables(t, primary, replica)
//
// Whatever is started ends with the T that started it. Methods take the current
// T, so that subtests can share the servers of their parent.
package harness

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// T is the part of testing.TB that the harness needs. Run supplies one outside tests.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Patience bounds every wait. It is generous because it only matters on failure.
const Patience = 90 * time.Second

// Eventually polls until check returns nil, and fails with its last error after Patience.
func Eventually(t T, check func() error) {
	t.Helper()
	EventuallyWithin(t, Patience, check)
}

// EventuallyWithin is Eventually with a limit of its own.
func EventuallyWithin(t T, limit time.Duration, check func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; ; pause = min(pause*5/4, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still after %v: %v", limit, err)
		}
		time.Sleep(pause)
	}
}

// WaitTrue polls until condition holds.
func WaitTrue(t T, what string, condition func() bool) {
	t.Helper()
	Eventually(t, func() error {
		if !condition() {
			return fmt.Errorf("waiting for %s", what)
		}
		return nil
	})
}

// Check fails at once if err is not nil.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Run gives body a T outside a test, cleans up after it, also on SIGINT and
// SIGTERM, and returns an exit code. It suits main and TestMain.
func Run(body func(T)) int {
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(interrupted)

	var s session
	select {
	case <-spawn(func() { body(&s) }):
	case <-interrupted:
		s.Errorf("interrupted")
	}
	for cleanup := s.pop(); cleanup != nil; cleanup = s.pop() {
		<-spawn(cleanup)
	}
	if s.Failed() {
		return 1
	}
	return 0
}

// spawn runs f on a goroutine of its own, which Fatalf may end.
func spawn(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

type session struct {
	failed atomic.Bool

	mu       sync.Mutex
	cleanups []func()
}

func (s *session) Helper()      {}
func (s *session) Failed() bool { return s.failed.Load() }

func (s *session) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
}

func (s *session) Errorf(format string, args ...any) {
	s.failed.Store(true)
	s.Logf(format, args...)
}

func (s *session) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func (s *session) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *session) pop() func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.cleanups) == 0 {
		return nil
	}
	last := s.cleanups[len(s.cleanups)-1]
	s.cleanups = s.cleanups[:len(s.cleanups)-1]
	return last
}

func (s *session) TempDir() string {
	dir, err := os.MkdirTemp("", "mysql-relay-")
	Check(s, err)
	s.Cleanup(func() { Check(s, os.RemoveAll(dir)) })
	return dir
}
