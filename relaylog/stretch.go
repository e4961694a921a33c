package relaylog

import (
	"sort"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

// Stretch is the whole transactions between two records of the seek index,
// usually about a megabyte. All readers of a file see the same stretches.
type Stretch struct {
	Start, End binlog.Offset
	from, to   *seekindex.Checkpoint
}

// AllNewTo reports whether each of its transactions has a GTID, and none is in have.
func (s Stretch) AllNewTo(have gtid.Set) bool {
	return !s.to.Anonymous && s.to.GTIDs.Subtract(s.from.GTIDs).Intersect(have).IsEmpty()
}

// Stretch returns the stretch in which the reader stands. There is none before
// the first record, after the last, or in the archive.
func (r *Reader) Stretch() (Stretch, bool) {
	if r.Limit() <= seekindex.Spacing || r.file.object != nil {
		return Stretch{}, false
	}
	checkpoints := r.segment.storedCheckpoints(r.head)
	i := sort.Search(len(checkpoints), func(i int) bool { return checkpoints[i].Offset > r.Offset() })
	if i == 0 || i == len(checkpoints) || checkpoints[i].Offset > r.Limit() {
		return Stretch{}, false
	}
	return Stretch{checkpoints[i-1].Offset, checkpoints[i].Offset, &checkpoints[i-1], &checkpoints[i]}, true
}

// storedCheckpoints returns what is known without a scan. The caller has the file pinned.
func (s *segment) storedCheckpoints(h *head) []seekindex.Checkpoint {
	if v := s.log.view(); v.newest() == s {
		return v.checkpoints
	}
	stored := s.stored.Load()
	if stored == nil {
		stored = new(s.readSeekIndex(h).Checkpoints)
		s.stored.Store(stored)
	}
	return *stored
}
