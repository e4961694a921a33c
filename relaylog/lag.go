package relaylog

import (
	"slices"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
)

// Lag returns how many stored bytes follow an event boundary in f, and the time
// of the first event among them, which is zero if there is none to be read.
func (l *Log) Lag(f File, offset binlog.Offset) (bytes int64, oldest time.Time) {
	var first *segment
	var start binlog.Offset
	for _, s := range slices.Backward(l.view().segments) {
		from, reached := binlog.FirstOffset, s.generation == f.Generation && s.name == f.Name
		if reached {
			from = offset
		}
		if end := s.end(); end > from {
			bytes, first, start = bytes+int64(end-from), s, from
		}
		if reached {
			break
		}
	}
	if first == nil {
		return 0, time.Time{}
	}
	return bytes, first.timeAt(start)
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

// Listing returns the files, oldest first, each under a name that is its alone:
// the plain one, unless a later generation has taken that.
func (l *Log) Listing() (files []File, names []string) {
	files = l.Files()
	names = make([]string, len(files))
	taken := make(map[string]bool, len(files))
	for i, f := range slices.Backward(files) {
		if names[i] = f.Name; taken[f.Name] {
			names[i] = f.QualifiedName()
		}
		taken[f.Name] = true
	}
	return files, names
}
