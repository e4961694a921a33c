package main

import (
	"io"
	"net/http"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mysql-relay/relay/integration/harness"
)

// sharedFor outlasts the packets that the relay keeps for readers to share. A run
// on a small log waits that long, or it would be served from the run before.
const sharedFor = 2200 * time.Millisecond

// alternate runs peer and relay in turn, so that a noisy spell hits both.
func alternate[S any](b *bench, peer, relay func() S) (peers, relays []S) {
	for range b.runs {
		syscall.Sync() // earlier writes must not be flushed on this run's time
		peers = append(peers, peer())
		syscall.Sync()
		relays = append(relays, relay())
	}
	return peers, relays
}

// median returns the middle figure of samples.
func median[S any](samples []S, figure func(S) float64) float64 {
	figures := make([]float64, len(samples))
	for i, s := range samples {
		figures[i] = figure(s)
	}
	slices.Sort(figures)
	return (figures[len(figures)/2] + figures[(len(figures)-1)/2]) / 2
}

func itself(x float64) float64 { return x }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

// cost is what moving some bytes took.
type cost struct {
	bytes     int64
	wall, cpu time.Duration
}

func (c cost) throughput() float64 { return float64(c.bytes) / 1e6 / c.wall.Seconds() }
func (c cost) cpuPerGB() float64   { return c.cpu.Seconds() / (float64(c.bytes) / 1e9) }

// cpuTime returns the user and system time of a running process.
func (b *bench) cpuTime(p *harness.Process) time.Duration {
	const schedulerClock = 2 // as clock_getcpuclockid(3) encodes it
	var now unix.Timespec
	harness.Check(b, unix.ClockGettime(int32(^p.PID()<<3|schedulerClock), &now))
	return time.Duration(now.Nano())
}

// usedCPU returns the user and system time of a process that has ended.
func usedCPU(state *os.ProcessState) time.Duration { return state.UserTime() + state.SystemTime() }

func timed(do func()) func() time.Duration {
	return func() time.Duration {
		started := time.Now()
		do()
		return time.Since(started)
	}
}

// alone adds a row for a figure that has no peer, if -paths selects it.
func (b *bench) alone(path, unit string, measure func() float64) {
	if !b.paths.MatchString(path) {
		return
	}
	figures := make([]float64, b.runs)
	for i := range figures {
		figures[i] = measure()
	}
	b.context(comparison{path, unit, "none", 0, median(figures, itself)})
}

var pages = []string{"/", "/status", "/metrics"}

// timeFetch returns the milliseconds that a page takes.
func (b *bench) timeFetch(url string) float64 {
	started := time.Now()
	response, err := http.Get(url)
	harness.Check(b, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	harness.Check(b, err)
	return milliseconds(time.Since(started))
}
