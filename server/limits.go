package server

import (
	"math"
	"syscall"
	"time"
)

// Limits bound what clients can take. docs/configuration.md states them.
type Limits struct {
	// Connections counts those to the primary for proxy accounts too.
	Connections int
	// Logins is the number of connections that may be logging in at once.
	Logins    int
	LoginTime time.Duration
	// CommandSize is the most bytes in one statement or dump request.
	CommandSize int
	// FirstContact is how long a replica's statement waits for a primary that
	// has never been reached. Other clients wait a twentieth of it.
	FirstContact time.Duration
}

// DefaultLimits returns the limits that the relay runs with.
func DefaultLimits() Limits {
	limits := Limits{
		Connections: 20_000,
		Logins:      10_000,
		LoginTime:   10 * time.Second,
		CommandSize: 16 << 20,
		// A replica gives up on a reply after 60 s.
		FirstContact: 50 * time.Second,
	}
	// Clients must never take the descriptors that the log needs.
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil {
		open := int(min(files.Cur, math.MaxInt32))
		limits.Connections = max(1, min(limits.Connections, open-open/8-128))
	}
	return limits
}
