package gtid

import (
	"cmp"
	"iter"
	"slices"

	"github.com/google/uuid"
)

// run is the numbers first to last, both included, of one origin.
type run struct {
	Origin
	first, last Number
}

// Set is a set of GTIDs. The zero value is empty. Only Add changes a set, and
// copies share memory: Clone a set that is still being added to.
type Set struct {
	runs []run // sorted; no two touch
}

// Of returns the set of the given GTIDs.
func Of(ids ...GTID) Set {
	var s Set
	for _, id := range ids {
		s.Add(id)
	}
	return s
}

// newSet takes over runs in any order.
func newSet(runs []run) Set {
	slices.SortFunc(runs, func(a, b run) int {
		return cmp.Or(a.compare(b.Origin), cmp.Compare(a.first, b.first))
	})
	merged := runs[:0]
	for _, r := range runs {
		if n := len(merged) - 1; n >= 0 && merged[n].Origin == r.Origin && r.first-1 <= merged[n].last {
			merged[n].last = max(merged[n].last, r.last)
		} else {
			merged = append(merged, r)
		}
	}
	return Set{merged}
}

// IsEmpty reports whether the set holds no GTID.
func (s Set) IsEmpty() bool { return len(s.runs) == 0 }

// Ranges is the number of ranges, which is what a set's size grows with.
func (s Set) Ranges() int { return len(s.runs) }

// Clone returns a copy that shares nothing with s.
func (s Set) Clone() Set { return Set{slices.Clone(s.runs)} }

// Equal reports whether both sets hold the same GTIDs.
func (s Set) Equal(t Set) bool { return slices.Equal(s.runs, t.runs) }

// search returns the first run that does not end before the given GTID.
func (s Set) search(origin Origin, n Number) int {
	lo, hi := 0, len(s.runs)
	for lo < hi {
		mid := (lo + hi) / 2
		if c := s.runs[mid].compare(origin); c < 0 || c == 0 && s.runs[mid].last < n {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

func (s Set) covers(r run) bool {
	i := s.search(r.Origin, r.last)
	return i < len(s.runs) && s.runs[i].first <= r.first && s.runs[i].Origin == r.Origin
}

// Has reports whether id is in the set.
func (s Set) Has(id GTID) bool { return s.covers(run{id.Origin, id.Number, id.Number}) }

// Contains reports whether every GTID of t is in s.
func (s Set) Contains(t Set) bool {
	for _, r := range t.runs {
		if !s.covers(r) {
			return false
		}
	}
	return true
}

// Add puts id into the set; an anonymous one is ignored. The next number of a
// run costs no allocation.
func (s *Set) Add(id GTID) {
	if id.IsZero() {
		return
	}
	i := s.search(id.Origin, id.Number-1)
	if i == len(s.runs) || s.runs[i].Origin != id.Origin || s.runs[i].first-1 > id.Number {
		s.runs = slices.Insert(s.runs, i, run{id.Origin, id.Number, id.Number})
		return
	}
	r := &s.runs[i]
	r.first, r.last = min(r.first, id.Number), max(r.last, id.Number)
	if next := i + 1; next < len(s.runs) && s.runs[next].first-1 == r.last && s.runs[next].Origin == id.Origin {
		r.last = s.runs[next].last
		s.runs = slices.Delete(s.runs, next, next+1)
	}
}

// Union returns the GTIDs that are in either set.
func (s Set) Union(t Set) Set { return newSet(slices.Concat(s.runs, t.runs)) }

// Subtract returns the GTIDs of s that are not in t.
func (s Set) Subtract(t Set) Set {
	var left []run
	for _, r := range s.runs {
		for _, cut := range t.runs[t.search(r.Origin, r.first):] {
			if cut.Origin != r.Origin || cut.first > r.last {
				break
			}
			if cut.first > r.first {
				left = append(left, run{r.Origin, r.first, cut.first - 1})
			}
			r.first = cut.last + 1
		}
		if r.first <= r.last {
			left = append(left, r)
		}
	}
	return Set{left}
}

// Intersect returns the GTIDs that are in both sets.
func (s Set) Intersect(t Set) Set { return s.Subtract(s.Subtract(t)) }

func (s Set) where(keep func(run) bool) Set {
	return Set{slices.DeleteFunc(slices.Clone(s.runs), func(r run) bool { return !keep(r) })}
}

// From returns the GTIDs that one server issued, under any tag.
func (s Set) From(server uuid.UUID) Set {
	return s.where(func(r run) bool { return r.UUID == server })
}

// Untagged returns the GTIDs that servers before MySQL 8.3 can read.
func (s Set) Untagged() Set { return s.where(func(r run) bool { return r.Tag == "" }) }

// Newest yields the highest GTID of each origin.
func (s Set) Newest() iter.Seq[GTID] {
	return func(yield func(GTID) bool) {
		for runs := range s.byOrigin() {
			if r := runs[len(runs)-1]; !yield(GTID{r.Origin, r.last}) {
				return
			}
		}
	}
}

func (s Set) byOrigin() iter.Seq[[]run] {
	return func(yield func([]run) bool) {
		for rest := s.runs; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Origin == rest[0].Origin {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
