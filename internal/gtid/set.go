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
	slices.SortFunc(runs, func(a, b run) int { return compareRuns(&a, &b) })
	s := Set{runs[:0]}
	for i := range runs {
		s.extend(&runs[i])
	}
	return s
}

func compareRuns(a, b *run) int {
	return cmp.Or(compareOrigins(&a.Origin, &b.Origin), cmp.Compare(a.first, b.first))
}

// extend adds a run that starts no earlier than any in s.
func (s *Set) extend(r *run) {
	if n := len(s.runs) - 1; n >= 0 && s.runs[n].Origin == r.Origin && r.first-1 <= s.runs[n].last {
		s.runs[n].last = max(s.runs[n].last, r.last)
	} else {
		s.runs = append(s.runs, *r)
	}
}

// IsEmpty reports whether the set holds no GTID.
func (s Set) IsEmpty() bool { return len(s.runs) == 0 }

// Ranges is the number of ranges, which is what a set's size grows with.
func (s Set) Ranges() int { return len(s.runs) }

// Clone returns a copy that shares nothing with s.
func (s Set) Clone() Set { return Set{slices.Clone(s.runs)} }

// Equal reports whether both sets hold the same GTIDs.
func (s Set) Equal(t Set) bool { return slices.Equal(s.runs, t.runs) }

// endsBefore reports whether the whole run comes before the given GTID.
func (r *run) endsBefore(origin *Origin, n Number) bool {
	c := compareOrigins(&r.Origin, origin)
	return c < 0 || c == 0 && r.last < n
}

// search returns the first run that does not end before the given GTID.
func (s Set) search(origin *Origin, n Number) int {
	lo, hi := 0, len(s.runs)
	for lo < hi {
		if mid := (lo + hi) / 2; s.runs[mid].endsBefore(origin, n) {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

// onwards drops the runs that end before the given GTID. Two sets that are walked
// together are mostly alike, so it tries the first two before it searches.
func (s Set) onwards(origin *Origin, n Number) Set {
	for i := range min(2, len(s.runs)) {
		if !s.runs[i].endsBefore(origin, n) {
			return Set{s.runs[i:]}
		}
	}
	return Set{s.runs[s.search(origin, n):]}
}

// Has reports whether id is in the set.
func (s Set) Has(id GTID) bool {
	i := s.search(&id.Origin, id.Number)
	return i < len(s.runs) && s.runs[i].first <= id.Number && s.runs[i].Origin == id.Origin
}

// Contains reports whether every GTID of t is in s.
func (s Set) Contains(t Set) bool {
	for i := range t.runs {
		r := &t.runs[i]
		if s = s.onwards(&r.Origin, r.last); s.IsEmpty() || s.runs[0].first > r.first || s.runs[0].Origin != r.Origin {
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
	i := s.search(&id.Origin, id.Number-1)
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

// Union returns the GTIDs that are in either set. It shares nothing with them.
func (s Set) Union(t Set) Set {
	if s.IsEmpty() || t.IsEmpty() {
		return Set{slices.Concat(s.runs, t.runs)}
	}
	a, b := s.runs, t.runs
	union := Set{make([]run, 0, max(len(a), len(b))+1)}
	for len(a)+len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && compareRuns(&b[0], &a[0]) < 0 {
			a, b = b, a
		}
		union.extend(&a[0])
		a = a[1:]
	}
	return union
}

// Subtract returns the GTIDs of s that are not in t.
func (s Set) Subtract(t Set) Set {
	var left []run
	for _, r := range s.runs {
		t = t.onwards(&r.Origin, r.first)
		for _, cut := range t.runs {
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

// From returns the GTIDs that one server issued, under any tag.
func (s Set) From(server uuid.UUID) Set {
	return Set{slices.DeleteFunc(slices.Clone(s.runs), func(r run) bool { return r.UUID != server })}
}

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
