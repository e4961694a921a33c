package upstream

import (
	"slices"
	"sync"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
)

// meter measures how the stream is doing.
type meter struct {
	mu          sync.Mutex
	received    int64
	lastContact time.Time
	// lastEvent is the timestamp of what came last; 0 for a heartbeat, which says that nothing is waiting.
	lastEvent uint32
	// clockAhead is how many seconds the source's clock is ahead of ours.
	clockAhead int64
	// sourceFiles are the ends of the source's files at the last poll, from the
	// one being received on; nil if unknown.
	sourceFiles []binlog.Position
	// unpolled is set from the start of a stream to its first poll.
	unpolled bool
}

// batch sums up the events that are stored together, so that the meter is locked once for all.
type batch struct {
	bytes     int64
	lastEvent uint32
	wantsAck  bool
}

func (b *batch) add(e binlog.Event, wantsAck bool) {
	b.wantsAck = b.wantsAck || wantsAck
	if !e.Kind().IsHeartbeat() {
		b.bytes += int64(len(e))
	}
	// A file's opening events may be old and still be the last that there is.
	if b.lastEvent = e.Timestamp(); e.Kind().FramesFile() {
		b.lastEvent = 0
	}
}

func (m *meter) record(b *batch) {
	m.mu.Lock()
	m.received, m.lastEvent, m.lastContact = m.received+b.bytes, b.lastEvent, time.Now()
	m.mu.Unlock()
	b.bytes, b.wantsAck = 0, false
}

// restart forgets what was known of the last stream's source.
func (m *meter) restart() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastEvent, m.lastContact = 0, time.Now()
	m.sourceFiles, m.clockAhead, m.unpolled = nil, 0, true
}

func (m *meter) setSource(files []binlog.Position, clockAhead int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sourceFiles, m.clockAhead, m.unpolled = files, clockAhead, false
}

// lags compares the end of the stored log with the source's.
func (m *meter) lags(end binlog.Position) (bytes, seconds *int64) {
	if m.unpolled && m.lastEvent != 0 {
		return nil, nil // however old that event is, it may be the source's last
	}
	if m.sourceFiles != nil {
		bytes = new(int64)
		if i := slices.IndexFunc(m.sourceFiles, func(f binlog.Position) bool { return f.File == end.File }); i >= 0 {
			for _, file := range m.sourceFiles[i:] {
				*bytes += int64(file.Offset)
			}
			*bytes = max(0, *bytes-int64(end.Offset))
		}
	}
	seconds = new(int64)
	if m.lastEvent != 0 && (bytes == nil || *bytes > 0) {
		*seconds = max(0, m.lastContact.Unix()+m.clockAhead-int64(m.lastEvent))
	}
	// Silence beyond a heartbeat's period is lag too, for all that is known.
	*seconds += int64(max(0, time.Since(m.lastContact)-2*heartbeatPeriod) / time.Second)
	return bytes, seconds
}

// ClockAhead is how far the primary's clock, which stamps the events, is ahead of the relay's.
func (f *Follower) ClockAhead() time.Duration {
	f.meter.mu.Lock()
	defer f.meter.mu.Unlock()
	return time.Duration(f.meter.clockAhead) * time.Second
}
