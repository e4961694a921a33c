package gtid

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
)

var origins = []Origin{{uuid.UUID{1}, ""}, {uuid.UUID{1}, "a"}, {uuid.UUID{1}, "b_2"}, {uuid.UUID{2}, "t"}, {uuid.UUID{3}, ""}}

const highest = 12

func randomSet(r *rand.Rand) (Set, map[GTID]bool) {
	var set Set
	model := map[GTID]bool{}
	for range r.IntN(60) {
		id := GTID{origins[r.IntN(len(origins))], Number(1 + r.IntN(highest))}
		set.Add(id)
		model[id] = true
	}
	return set, model
}

func TestArithmeticAgreesWithAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		a, inA := randomSet(r)
		b, inB := randomSet(r)
		var union, difference, both Set
		for _, origin := range origins {
			for n := Number(1); n <= highest; n++ {
				id := GTID{origin, n}
				if a.Has(id) != inA[id] {
					t.Fatalf("%v has %v: %v", a, id, a.Has(id))
				}
				for set, in := range map[*Set]bool{&union: inA[id] || inB[id], &difference: inA[id] && !inB[id], &both: inA[id] && inB[id]} {
					if in {
						set.Add(id)
					}
				}
			}
		}
		if !a.Union(b).Equal(union) || !a.Subtract(b).Equal(difference) || !a.Intersect(b).Equal(both) ||
			b.Contains(a) != difference.IsEmpty() || !union.Contains(a) {
			t.Fatalf("wrong for %v and %v", a, b)
		}
	}
}

func untagged(s Set) Set {
	return Set{slices.DeleteFunc(slices.Clone(s.runs), func(r run) bool { return r.Tag != "" })}
}

func TestFormsAgreeWithGoMySQL(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		set, _ := randomSet(r)
		if r.IntN(2) == 0 {
			set = untagged(set)
		}
		theirs, err := mysql.ParseMysqlGTIDSet(set.String())
		if err != nil || theirs.String() != set.String() || !bytes.Equal(theirs.Encode(), set.AppendEncoded(nil)) {
			t.Fatalf("%v is %v there (%v)", set, theirs, err)
		}
		roundTrip(t, set)
	}
}

func roundTrip(t *testing.T, set Set) {
	t.Helper()
	if again, err := Parse(set.Lines()); err != nil || !again.Equal(set) {
		t.Fatalf("%v is parsed as %v (%v)", set, again, err)
	}
	if again, err := Decode(set.AppendEncoded(nil)); err != nil || !again.Equal(set) {
		t.Fatalf("%v is decoded as %v (%v)", set, again, err)
	}
}

func TestParseRefuses(t *testing.T) {
	const id = "01000000-0000-0000-0000-000000000000"
	for _, text := range []string{"x:1", id + ":0", id + ":5-4", id + ":1-", id + ":", id + ":a-b:1", id + ":9223372036854775807"} {
		if set, err := Parse(text); err == nil {
			t.Errorf("%q is read as %v", text, set)
		}
	}
}

func FuzzSet(f *testing.F) {
	set, _ := randomSet(rand.New(rand.NewPCG(5, 6)))
	f.Add([]byte(set.Lines()))
	f.Add(set.AppendEncoded(nil))
	f.Add(untagged(set).AppendEncoded(nil))
	f.Add(bytes.Repeat([]byte{0xff}, 40))
	f.Fuzz(func(t *testing.T, data []byte) {
		if set, err := Parse(string(data)); err == nil {
			roundTrip(t, set)
		}
		if set, err := Decode(data); err == nil {
			roundTrip(t, set)
		}
	})
}
