// Package yield lets bulk work make way for goroutines that wait for the network.
//
// Go's scheduler has no priorities, and while any goroutine can run it looks at
// the network only every 10 ms. With every core busy, each commit would wait
// that long to be read. runtime.Gosched does not help, since its caller can
// still run.
package yield

import (
	"os"
	"sync"
)

// The turnstile is a pipe, which Go watches together with the sockets.
var turnstile struct {
	sync.Mutex
	r, w *os.File
}

// ToNetwork returns once Go has looked at the network. Callers go one at a
// time. If it cannot have a pipe it returns at once, and only delay suffers.
func ToNetwork() {
	t := &turnstile
	t.Lock()
	defer t.Unlock()
	if t.r == nil {
		var err error
		if t.r, t.w, err = os.Pipe(); err != nil {
			return
		}
	}
	raw, err := t.r.SyscallConn()
	if err != nil {
		return
	}
	var token [1]byte
	written := 0
	// A plain Read would find the byte without waiting. Returning false makes it wait.
	_ = raw.Read(func(uintptr) (done bool) {
		if written > 0 {
			return true
		}
		written, _ = t.w.Write(token[:])
		return written == 0
	})
	if written > 0 {
		_, _ = t.r.Read(token[:])
	}
}
