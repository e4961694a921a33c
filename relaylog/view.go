package relaylog

import (
	"cmp"
	"slices"
	"sort"

	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

// view is the log at one moment. It never changes, so readers need no lock.
type view struct {
	manifest *manifest
	segments []*segment
	// writing is the newest segments: the open one, and closed ones that Sync has yet to seal.
	writing []*active
	// The newest segment's Previous_gtids, its checkpoints, synced or not, and its readable end.
	previous    gtid.Set
	checkpoints []seekindex.Checkpoint
	end         seekindex.Checkpoint
	announced   string // the next file, if a Rotate ends there
	recent      recent
	outdated    chan struct{} // closed when a later view is published
}

func (l *Log) view() *view { return l.current.Load() }

func (l *Log) publish(change func(*view)) {
	l.publishing.Lock()
	defer l.publishing.Unlock()
	old := l.view()
	v := *old
	v.outdated = make(chan struct{})
	change(&v)
	l.current.Store(&v)
	close(old.outdated)
}

// publishTail makes the whole transactions that x has seen readable.
func (l *Log) publishTail(s *segment, x *seekindex.Builder) {
	l.publish(func(v *view) { v.setTail(s, x) })
}

func (v *view) setTail(s *segment, x *seekindex.Builder) {
	v.checkpoints, v.end, v.announced, v.recent = x.Checkpoints(), x.Whole().Clone(), x.Announced(), recent{}
	v.previous = s.head.Load().previous
	s.size.Store(int64(v.end.Offset))
}

func (v *view) newest() *segment {
	if len(v.segments) == 0 {
		return nil
	}
	return v.segments[len(v.segments)-1]
}

// before returns every GTID that the relay had when the file began. It only
// grows along a lineage, across generations too.
func (v *view) before(s *segment) (gtid.Set, error) {
	previous, err := s.previousGTIDs()
	if err != nil {
		return gtid.Set{}, err
	}
	return previous.Union(v.implied(s)), nil
}

func (v *view) implied(s *segment) gtid.Set {
	return v.manifest.generation(s.generation).implied(s.name)
}

func (v *view) executed() gtid.Set {
	return v.previous.Union(v.implied(v.newest())).Union(v.end.GTIDs).Union(v.manifest.Unlogged)
}

// local returns the files on the local disk among segments, which are the newest.
func local(segments []*segment) []*segment {
	return segments[sort.Search(len(segments), func(i int) bool { return !segments[i].remote.Load() }):]
}

// lineage returns the newest files that follow one another without a break.
func (v *view) lineage() []*segment {
	first := GenerationNumber(len(v.manifest.Generations))
	for first > 1 && v.manifest.generation(first).Continues {
		first--
	}
	i, _ := slices.BinarySearchFunc(v.segments, first, func(s *segment, n GenerationNumber) int { return cmp.Compare(s.generation, n) })
	return v.segments[i:]
}

// sealed returns the closed files that no crash or failed sync can take back.
func (v *view) sealed() []*segment {
	return v.segments[:max(0, len(v.segments)-max(1, len(v.writing)))]
}
