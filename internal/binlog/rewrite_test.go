package binlog

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"
)

func TestPatchKeepsAChecksumRightOrWrong(t *testing.T) {
	random, f := rand.New(rand.NewPCG(1, 2)), &Format{Checksum: true}
	for size := 8; size < 2*patchReach; size++ {
		body := make([]byte, size)
		for i := range body {
			body[i] = byte(random.Uint32())
		}
		e := Event(f.AppendEvent(nil, Header{Kind: KindWriteRows, End: Offset(random.Uint32())}, body))
		damaged := slices.Clone(e)
		damaged[random.IntN(len(e))] ^= 1 << random.IntN(8)
		end, flags := Offset(random.Uint32()), RowsFlags(random.Uint32())
		if size%2 == 0 {
			end = Offset(^e.LogPos()) // every bit differs
		}
		for _, e := range []Event{e, damaged} {
			f.PatchLogPos(e, end)
			f.PatchRowsFlags(e, flags)
		}
		_, gotFlags, _ := ParseRowsHead(e)
		if f.Verify(e) != nil || f.Verify(damaged) == nil || e.LogPos() != uint32(end) || gotFlags != flags {
			t.Fatalf("a body of %d bytes: %v, damaged: %v", size, f.Verify(e), f.Verify(damaged))
		}
	}
}

func TestPrecedent(t *testing.T) {
	f := &Format{Checksum: true}
	build := func(n uint32, body string) Event {
		return f.AppendEvent(nil, Header{Timestamp: n, End: Offset(^n)}, fmt.Appendf(nil, "%08x%s", n, body))
	}
	var p Precedent
	p.Set(build(100, "old"), build(100, "a longer one"))
	e := build(0xFEDCBA98, "old")
	if got, alike := p.Append(nil, f, e); !alike || !bytes.Equal(got, build(0xFEDCBA98, "a longer one")) {
		t.Errorf("got %x, %v", got, alike)
	}
	for i := range e {
		damaged := slices.Clone(e)
		damaged[i] ^= 4
		if got, alike := p.Append(nil, f, damaged); alike && f.Verify(got) == nil {
			t.Errorf("damage at byte %d is sealed", i)
		}
		if got, _ := p.Append(nil, f, e); !bytes.Equal(got, build(0xFEDCBA98, "a longer one")) {
			t.Errorf("damage at byte %d spreads to the next event", i)
		}
	}
}

// gtidEvents returns both kinds of GTID event, for a transaction of 100 bytes.
func gtidEvents(f *Format) []Event {
	plain := slices.Concat([]byte{1}, bytes.Repeat([]byte{0xAB}, 16), []byte{7, 0, 0, 0, 0, 0, 0, 0, 2}, make([]byte, 16+7), []byte{100, 1, 2, 3, 0})
	tagged := slices.Concat([]byte{2, 0, 0, 0, 2, 2}, bytes.Repeat([]byte{8}, 16), []byte{4, 28, 6, 2, 't', 8, 0, 10, 4, 12, 2, 16, 200, 18, 2})
	tagged[1] = byte(len(tagged) << 1)
	return []Event{f.AppendEvent(nil, Header{Kind: KindGTID}, plain), f.AppendEvent(nil, Header{Kind: KindTaggedGTID}, tagged)}
}

func TestGTIDWithLength(t *testing.T) {
	f := &Format{Checksum: true}
	for _, e := range gtidEvents(f) {
		want, _ := f.ParseGTID(e)
		for _, want.Length = range []int64{99, 128, 251, 1 << 16, 1 << 24, 1 << 40, 100} {
			e = f.AppendGTIDWithLength(nil, e, want.Length)
			if got, err := f.ParseGTID(e); err != nil || got != want || f.Verify(e) != nil {
				t.Errorf("%v: got %+v, %v; want %+v", e.Kind(), got, err, want)
			}
			body := f.Body(e)
			if e.Kind() == KindTaggedGTID {
				if size := (&Cursor{Rest: body[1:]}).Varint(); size != uint64(len(body)) {
					t.Errorf("a body of %d bytes gives its size as %d", len(body), size)
				}
				continue
			}
			var other replication.GTIDEvent
			if err := other.Decode(body); err != nil || other.TransactionLength != uint64(want.Length) || other.ImmediateServerVersion != 0x030201 {
				t.Errorf("go-mysql reads %+v, %v", other, err)
			}
		}
	}
}

func FuzzRewrite(f *testing.F) {
	var format Format
	for _, e := range gtidEvents(&format) {
		f.Add(byte(e.Kind()), format.Body(e), int64(300))
	}
	query := format.AppendQuery(nil, Header{}, Query{Status: []byte{statusDatabases, 1, 'a', 0}, Database: []byte("a"), Text: []byte("BEGIN")})
	f.Add(byte(KindQuery), format.Body(query), int64(0))
	f.Fuzz(func(_ *testing.T, kind byte, body []byte, length int64) {
		e := Event(format.AppendEvent(nil, Header{Kind: Kind(kind)}, body))
		format.AppendGTIDWithLength(nil, e, length)
		if q, err := format.ParseQuery(e); err == nil {
			q.HasOnlyTextStatus()
			q.Session()
			q.Status = q.AppendRenamedStatus(nil, func(name string) string { return name + "x" })
			format.AppendQuery(nil, e.Header(), q)
		}
	})
}
