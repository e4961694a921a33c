package relaylog

import (
	"fmt"
	"slices"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
)

// Two generations may use the same file names. This file keeps readers from
// being given one that they could not come back with.

// forgotten returns what the name meant in earlier generations that have purged
// the file, or only announced it. A reader may come back with such a name long after;
// only once it has been gone for a whole retention period more is the name free again.
func (l *Log) forgotten(v *view, name string) []string {
	var found []string
	for _, g := range v.manifest.Generations[:max(0, len(v.manifest.Generations)-1)] {
		switch {
		case l.options.Retention > 0 && time.Since(g.Ended)/2 >= l.options.Retention:
		case name == g.NextFile:
			found = append(found, fmt.Sprintf("%s:%d", File{Generation: g.Number, Name: g.LastFile}.QualifiedName(), g.LastSize))
		case g.spanOf(name) >= 0 && len(l.named(g.Number, name)) == 0:
			found = append(found, File{Generation: g.Number, Name: name}.QualifiedName()+" (purged)")
		}
	}
	return found
}

// usedElsewhere reports whether a name in one generation could be taken for a place in another.
func (l *Log) usedElsewhere(generation GenerationNumber, name string) bool {
	v := l.view()
	return len(v.manifest.Generations) > 1 &&
		(len(l.forgotten(v, name)) > 0 || slices.ContainsFunc(l.named(0, name), func(s *segment) bool { return s.generation != generation }))
}

// UniqueName returns the file's name, qualified if another generation has used it too.
func (l *Log) UniqueName(f File) string {
	if l.usedElsewhere(f.Generation, f.Name) {
		return f.QualifiedName()
	}
	return f.Name
}

// MayComeAgain reports whether the newest generation has yet to reach the name
// of f, which an older one holds, and returns the file that it would then be.
func (l *Log) MayComeAgain(f File) (File, bool) {
	s := l.view().newest()
	return File{Generation: s.generation, Name: f.Name}, f.Generation < s.generation && f.Name != s.name && inOrder(s.name, f.Name)
}

// HideSharedRotates ends each file before its Rotate, if that gives a name which
// another generation has used too. A reader that was cut just after that Rotate
// would come back with a coordinate that fits both.
func (r *Reader) HideSharedRotates() { r.hidesRotates = true }

func (r *Reader) endBeforeSharedName(v *view) binlog.Offset {
	s := r.segment
	if v.newest() == s {
		if v.announced != "" && s.log.usedElsewhere(s.generation, v.announced) {
			return v.end.LastEvent
		}
		return v.end.Offset
	}
	if r.hiddenAt == 0 {
		r.hiddenAt = s.end()
		if next := s.next.Load(); next != nil && next.generation == s.generation && !s.log.usedElsewhere(s.generation, next.name) {
			return r.hiddenAt // without reading the file's end
		}
		// A fault shows when the reader gets there.
		if end, err := s.lastCheckpoint(); err == nil {
			if ending, err := s.endingAt(end); err == nil && ending.Next != "" && s.log.usedElsewhere(s.generation, ending.Next) {
				r.hiddenAt = end.LastEvent
			}
		}
	}
	return r.hiddenAt
}
