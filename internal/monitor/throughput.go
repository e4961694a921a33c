package monitor

import (
	"slices"
	"sync"
	"time"

	"github.com/mysql-relay/relay/internal/monitor/page"
)

// throughput keeps the last minutes of traffic, for the page's plot.
type throughput struct {
	mu             sync.Mutex
	at             time.Time
	received, sent int64
	samples        []page.Sample
}

// sample takes the byte counts since the start.
func (t *throughput) sample(now time.Time, received, sent int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if seconds := now.Sub(t.at).Seconds(); !t.at.IsZero() && seconds > 0 {
		t.samples = append(t.samples, page.Sample{Received: float64(received-t.received) / seconds, Sent: float64(sent-t.sent) / seconds})
		t.samples = t.samples[max(0, len(t.samples)-page.Samples):]
	}
	t.at, t.received, t.sent = now, received, sent
}

func (t *throughput) history() []page.Sample {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.samples)
}
