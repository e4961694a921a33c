package relaylog

import (
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
)

// Lags tells how far any number of readers are behind the log as it is now. It serves one goroutine.
type Lags struct {
	segments []*segment
	// counted holds the newest files, as far back as a reader has needed.
	counted map[fileID]counted
	total   int64 // of their events
}

type fileID struct {
	generation GenerationNumber
	name       string
}

type counted struct {
	index int   // in segments
	after int64 // bytes in later files
}

// Lags starts a report on readers.
func (l *Log) Lags() *Lags { return &Lags{segments: l.view().segments, counted: map[fileID]counted{}} }

// Of returns how many stored bytes follow an event boundary in f, and the time
// of the first event among them, which is zero if there is none to be read.
func (l *Lags) Of(f File, offset binlog.Offset) (bytes int64, oldest time.Time) {
	at, found := l.counted[fileID{f.Generation, f.Name}]
	for !found && len(l.counted) < len(l.segments) {
		at = counted{len(l.segments) - 1 - len(l.counted), l.total}
		s := l.segments[at.index]
		l.counted[fileID{s.generation, s.name}] = at
		l.total += int64(s.end() - binlog.FirstOffset)
		found = s.generation == f.Generation && s.name == f.Name
	}
	switch {
	case len(l.segments) == 0:
	case !found && f.segment != nil && !f.segment.removed.Load(): // it has only just come
	case !found:
		return l.total, l.segments[0].timeAt(binlog.FirstOffset)
	case offset < l.segments[at.index].end():
		s := l.segments[at.index]
		return at.after + int64(s.end()-offset), s.timeAt(offset)
	case at.index+1 < len(l.segments):
		return at.after, l.segments[at.index+1].timeAt(binlog.FirstOffset)
	}
	return 0, time.Time{}
}

func (s *segment) timeAt(offset binlog.Offset) time.Time {
	if s.remote.Load() {
		return s.modified // near enough for a reader that is so far behind, and it costs no request
	}
	file, err := s.pin()
	if err != nil {
		return time.Time{}
	}
	defer file.Close()
	header := make(binlog.Event, binlog.HeaderSize)
	if _, err := file.ReadAt(header, int64(offset)); err != nil || header.Timestamp() == 0 {
		return time.Time{}
	}
	return time.Unix(int64(header.Timestamp()), 0)
}
