package relaylog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/binlog/binlogtest"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/vfs/vfstest"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

func TestFolder(t *testing.T) {
	s := onePrimary(2, 3, 10).withFailover(6)
	l := mirror(t, s, Options{})
	if _, err := Open(l.dir, Options{}); err == nil || !strings.Contains(err.Error(), "in use by another relay") {
		t.Errorf("a second Open: %v", err)
	}
	if index := string(must(os.ReadFile(l.path(indexName)))(t)); index != "gen1/binlog.000001\ngen1/binlog.000002\ngen2/binlog.000001\n" {
		t.Errorf("relay.index is %q", index)
	}
	check(t, filepath.Walk(l.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != l.dir && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	s.checkWhole(t, must(OpenReadOnly(l.dir, Options{}))(t))
	if again := reopen(t, l); again.Identity() != l.Identity() {
		t.Error("the identity changed at a restart")
	}
}

func TestWriterRefuses(t *testing.T) {
	s := onePrimary(1, 2, 10)
	l := mirror(t, s, Options{})
	w, end := l.Writer(), s[0].End()
	s[0].Transaction(binlogtest.ID(1, 3), 10)
	next := s[0].Events(end)
	flipped := slices.Clone(next[0])
	flipped[30] ^= 1
	cut := (&binlog.Format{Checksum: true}).AppendEvent(nil, binlog.Header{Kind: binlog.KindGTID, End: end + binlog.HeaderSize + binlog.ChecksumSize})
	for name, e := range map[string]binlog.Event{"a flipped bit": flipped, "an event out of turn": next[1], "a malformed GTID": cut} {
		if invalid, ok := errors.AsType[*InvalidEventError](cmp.Or(w.Append(e), w.Flush())); !ok || invalid.At.Offset != end {
			t.Errorf("%s gives %v", name, invalid)
		}
		check(t, w.Rewind())
	}
	for _, name := range []string{"../escape", "a/b", "", ".hidden", "a\nb", fileName(1), fileName(0)} {
		if w.BeginFile(name) == nil {
			t.Errorf("the name %q was accepted", name)
		}
	}
	check(t, s.feed(l, nil))
	s.checkWhole(t, l)
}

func TestReadersSeeWholeTransactionsOnly(t *testing.T) {
	s := onePrimary(1, 1, 10)
	l := mirror(t, s, Options{})
	r := must(l.OpenAt(Coordinate{Position: binlog.Position{File: fileName(1), Offset: s[0].End()}}))(t)
	defer r.Close()
	_, changed := r.Refresh()
	s[0].Transaction(binlogtest.ID(1, 2), writeBufferSize, writeBufferSize)
	check(t, s.feed(l, func(e binlog.Event) error {
		err := l.Writer().Flush()
		if state, _ := r.Refresh(); (state == More) != (e.Kind() == binlog.KindXid) {
			t.Errorf("after a %v event the state is %v", e.Kind(), state)
		}
		return err
	}))
	<-changed
}

func TestSeeks(t *testing.T) {
	const files, perFile = 3, 40
	s := onePrimary(files, perFile, 100<<10)
	l := mirror(t, s, Options{})
	everywhere := func(t *testing.T, l *Log) {
		for n := gtid.Number(1); n <= files*perFile; n += 3 {
			file := s[(n-1)/perFile]
			start := binlog.Offset(file.Events(binlog.FirstOffset)[2+(n-1)%perFile*4-1].LogPos())
			want := binlog.Position{File: file.Name, Offset: start}
			r := must(l.openTransaction(binlogtest.ID(1, n)))(t)
			if r.Close(); r.Position() != want {
				t.Fatalf("transaction %d is found at %v, not %v", n, r.Position(), want)
			}
			must(l.OpenAt(Coordinate{Position: want}))(t).Close()
			r = must(l.OpenByTime(time.Unix(1000+int64(n), 0)))(t)
			if r.Close(); r.File().Name != want.File || r.Offset() > start || start-r.Offset() > 2*seekindex.Spacing {
				t.Fatalf("the time of transaction %d leads to %v, not just before %v", n, r.Position(), want)
			}
			want.Offset++
			if _, err := l.OpenAt(Coordinate{Position: want}); !errors.Is(err, ErrInsideEvent) {
				t.Fatalf("%v: %v", want, err)
			}
		}
	}
	t.Run("live", func(t *testing.T) { everywhere(t, l) })
	l = reopen(t, l)
	t.Run("reopened", func(t *testing.T) { everywhere(t, l) })
	check(t, l.Close())
	check(t, os.RemoveAll(l.path(seekDir)))
	t.Run("index lost", func(t *testing.T) { everywhere(t, reopen(t, l)) })
}

func TestCoordinatesAcrossGenerations(t *testing.T) {
	s := onePrimary(2, 3, 10).withFailover(6)
	l := mirror(t, s, Options{Retention: time.Hour})
	onlyOld, onlyNew := binlog.Offset(s[0].Events(4)[5].LogPos()), s[2].End()
	outcome := func(name string, offset binlog.Offset) string {
		r, err := l.OpenAt(Coordinate{Position: binlog.Position{File: name, Offset: offset}})
		if err != nil {
			return err.Error()
		}
		defer r.Close()
		return r.File().Path()
	}
	expect := func(name string, offset binlog.Offset, want string) {
		t.Helper()
		if got := outcome(name, offset); !strings.Contains(got, want) {
			t.Errorf("%s:%d gives %q, not %q", name, offset, got, want)
		}
	}
	expect(fileName(1), 4, "gen1-binlog.000001:4 or gen2-binlog.000001:4")
	expect("gen2-"+fileName(1), 4, "gen2/binlog.000001")
	expect(fileName(1), onlyOld, "gen1/binlog.000001")
	expect(fileName(1), onlyNew, "gen2/binlog.000001")
	expect(fileName(1), onlyNew+1000, ErrNotYet.Error())
	expect(fileName(3), 4, ErrNotYet.Error())
	expect("other.000001", 4, ErrUnknownFile.Error())
	must(l.Purge(func(f File) bool { return f.Generation == 1 }))(t)
	expect(fileName(1), onlyNew, "gen1-binlog.000001 (purged)")
}

// A reader that got the old primary's last Rotate comes back with a name that only the new one has used.
func TestAnnouncedNameStaysTaken(t *testing.T) {
	s := onePrimary(2, 3, 10)[:1].withFailover(3)
	s[1].Name = fileName(2)
	l := reopen(t, mirror(t, s, Options{}))
	_, err := l.OpenAt(Coordinate{Position: binlog.Position{File: fileName(2), Offset: binlog.FirstOffset}})
	if want := fmt.Sprintf("gen1-binlog.000001:%d or gen2-binlog.000002:4", s[0].End()); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want the choices %s", err, want)
	}
	if name := l.UniqueName(l.Files()[1]); name != "gen2-"+fileName(2) {
		t.Errorf("readers are given the name %s", name)
	}
}

func TestPreviousGTIDsThatLackStoredOnes(t *testing.T) {
	s := onePrimary(3, 3, 10)
	s[1].File = binlogtest.NewFile(fileName(2), 1000, gtid.Set{})
	for n := gtid.Number(4); n <= 6; n++ {
		s[1].Transaction(binlogtest.ID(1, n), 10)
	}
	l := mirror(t, s[:2], Options{})
	for _, last := range []gtid.Number{6, 9} {
		l = reopen(t, l)
		if _, executed := l.End(); !executed.Equal(binlogtest.Range(1, 1, last)) || !l.Purged().IsEmpty() {
			t.Errorf("executed is %v and purged is %v", executed, l.Purged())
		}
		r := must(l.OpenByGTID(binlogtest.Range(1, 1, 2)))(t)
		if r.Close(); r.File().Name != fileName(1) {
			t.Errorf("a reader that lacks the third transaction starts in %s", r.File().Name)
		}
		check(t, s.feed(l, nil))
	}
	if faults := verify(t, l.dir, nil); len(faults) > 0 {
		t.Error(faults)
	}
}

func TestRetention(t *testing.T) {
	s := onePrimary(5, 2, 1000)
	l := mirror(t, s, Options{Retention: time.Hour})
	l.syncClosed()
	r := must(l.OpenFile(l.Files()[1]))(t)
	defer r.Close()
	expect := func(when time.Duration, files int) {
		t.Helper()
		check(t, l.retain(time.Now().Add(when)))
		if got, want := l.Purged(), binlogtest.Range(1, 1, gtid.Number(2*(5-files))); len(l.Files()) != files || !got.Equal(want) {
			t.Fatalf("%d files are left and %v purged; want %d and %v", len(l.Files()), got, files, want)
		}
	}
	expect(0, 5)
	expect(2*time.Hour, 4) // the reader holds the rest
	l.options.MaxSize = int64(s[3].End() + s[4].End())
	expect(0, 2)
	if err := r.NextFile(); !r.Evicted() || !errors.Is(err, ErrEvicted) {
		t.Errorf("the evicted reader gets %v", err)
	}
	if _, err := l.OpenByGTID(binlogtest.Range(1, 1, 3)); err == nil || !strings.Contains(err.Error(), ":4-6 ") {
		t.Errorf("a reader that needs purged GTIDs gets %v", err)
	}
	l.options.MaxSize = 1
	expect(0, 1)
	s.checkWhole(t, reopen(t, l))
}

func (s source) fetch(_ context.Context, name string, _ Fingerprint, each func(binlog.Event) error) error {
	for _, e := range s[s.find(1, name)].Events(binlog.FirstOffset) {
		if err := each(e); err != nil {
			return err
		}
	}
	return nil
}

func verify(t *testing.T, dir string, repair Fetch) (faults []error) {
	t.Helper()
	check(t, Verify(t.Context(), dir, Options{}, Verification{Repair: repair, Report: func(_ File, fault error, repaired bool) {
		if fault != nil && !repaired {
			faults = append(faults, fault)
		}
	}}))
	return faults
}

func TestDamageIsReportedAndRepaired(t *testing.T) {
	t.Run("files with checkpoints", func(t *testing.T) { damageAndRepair(t, 50<<10) })
	t.Run("files with only a seal", func(t *testing.T) { damageAndRepair(t, 100) })
}

func damageAndRepair(t *testing.T, rowSize int) {
	s := onePrimary(3, 30, rowSize)
	lastStart := func(f sourceFile) int { e := f.Events(4); return int(e[len(e)-6].LogPos()) }
	flip := func(fromEnd int) func([]byte) []byte {
		return func(b []byte) []byte { b[len(b)-fromEnd] ^= 0x40; return b }
	}
	for name, c := range map[string]struct {
		file int
		edit func([]byte) []byte
	}{
		"bit in a closed file":       {1, flip(2 * rowSize)},
		"bit in the last event":      {2, flip(6)},
		"size of the last event":     {2, flip(20)},
		"format description":         {1, func(b []byte) []byte { b[40] ^= 1; return b }},
		"closed file cut between":    {0, func(b []byte) []byte { return b[:lastStart(s[0])] }},
		"synced end of the last cut": {2, func(b []byte) []byte { return b[:len(b)-3] }},
		"emptied":                    {1, func([]byte) []byte { return nil }},
	} {
		t.Run(name, func(t *testing.T) {
			l := mirror(t, s, Options{})
			path := l.Files()[c.file].Path()
			check(t, l.Close())
			editFile(t, l, path, c.edit)
			if again, err := Open(l.dir, Options{}); err == nil {
				check(t, again.Close())
				if c.file == 2 {
					t.Fatal("damage in synced bytes was cut away")
				}
			}
			faults := verify(t, l.dir, nil)
			if damage, ok := errors.AsType[*DamageError](errors.Join(faults...)); len(faults) != 1 || !ok || damage.Path != path {
				t.Fatalf("verify finds %v", faults)
			}
			other := onePrimary(3, 30, rowSize+1)
			if verify(t, l.dir, other.fetch) == nil {
				t.Fatal("another log's file was taken")
			}
			if faults := verify(t, l.dir, s.fetch); faults != nil {
				t.Fatal(faults)
			}
			s.checkWhole(t, reopen(t, l))
		})
	}
}

func TestVerifyFindsAnUnlistedFile(t *testing.T) {
	l := mirror(t, onePrimary(3, 1, 1), Options{})
	check(t, l.Close())
	editFile(t, l, indexName, func([]byte) []byte { return []byte("gen1/binlog.000001\r\ngen1/binlog.000003\r\n") })
	if faults := verify(t, l.dir, nil); len(faults) != 1 || !strings.Contains(faults[0].Error(), fileName(2)) {
		t.Fatalf("verify finds %v", faults)
	}
}

func TestUnlistedTransactionsAreNotOverwritten(t *testing.T) {
	s := onePrimary(2, 1, 1)
	l := mirror(t, s, Options{})
	check(t, l.Close())
	editFile(t, l, indexName, func([]byte) []byte { return []byte("gen1/binlog.000001\n") })
	if _, err := Open(l.dir, Options{}); err == nil || !strings.Contains(err.Error(), "does not list it") {
		t.Fatalf("got %v", err)
	}
}

// The old primary's file is longer than what the relay had of it when the primary changed.
func TestRepairOfAGenerationsLastFile(t *testing.T) {
	s := onePrimary(1, 3, 10).withFailover(3)
	l := mirror(t, s, Options{})
	check(t, l.Close())
	editFile(t, l, "gen1/"+fileName(1), func(b []byte) []byte { return b[:len(b)-3] })
	if faults := verify(t, l.dir, onePrimary(1, 5, 10).fetch); faults != nil {
		t.Fatal(faults)
	}
	s.checkWhole(t, reopen(t, l))
}

func FuzzIndex(f *testing.F) {
	f.Add("gen1/binlog.000001\ngen2/binlog.000001\nge")
	f.Add("gen1/binlog.000001\r\n\x00\x00")
	f.Fuzz(func(t *testing.T, text string) {
		segments, _ := newLog("data", Options{FS: vfstest.New()}).parseIndex(&manifest{Generations: make([]Generation, 2)}, text)
		for _, s := range segments {
			if s.generation < 1 || s.generation > 2 || filepath.Dir(s.path()) != s.generation.String() {
				t.Fatalf("%q lists %s", text, s.path())
			}
		}
	})
}

func TestLags(t *testing.T) {
	s := onePrimary(3, 2, 10)
	l := mirror(t, s, Options{})
	files, lags := l.Files(), l.Lags()
	events := func(i int) int64 { return int64(s[i].End() - binlog.FirstOffset) }
	for _, c := range []struct {
		file   File
		offset binlog.Offset
		bytes  int64
	}{
		{files[1], s[1].End(), events(2)},
		{files[2], s[2].End(), 0},
		{files[0], binlog.FirstOffset, events(0) + events(1) + events(2)},
		{files[1], binlog.FirstOffset, events(1) + events(2)},
		{File{Generation: 1, Name: fileName(0)}, 900, events(0) + events(1) + events(2)},
	} {
		if bytes, oldest := lags.Of(c.file, c.offset); bytes != c.bytes || oldest.IsZero() != (bytes == 0) {
			t.Errorf("%s:%d is %d bytes behind since %v, want %d", c.file.Name, c.offset, bytes, oldest, c.bytes)
		}
	}
}

func TestFind(t *testing.T) {
	l := mirror(t, onePrimary(2, 3, 10).withFailover(6), Options{})
	files, names := l.Listing()
	if want := []string{"gen1-" + fileName(1), fileName(2), fileName(1)}; !slices.Equal(names, want) {
		t.Fatalf("the files are listed as %v", names)
	}
	for name, i := range map[string]int{"": 0, names[0]: 0, names[1]: 1, names[2]: 2, "gen1-" + names[1]: 1, "gen2-" + names[1]: -1, fileName(3): -1} {
		if f, listed, found := l.Find(name); found != (i >= 0) || found && (f != files[i] || listed != names[i]) {
			t.Errorf("%q gives %s as %q", name, f.Path(), listed)
		}
	}
}

func TestRotateIntoASharedNameIsHidden(t *testing.T) {
	s := onePrimary(3, 2, 10).withFailover(6)
	beforeRotate := s[3].End()
	s[3].Rotate(fileName(2))
	l := mirror(t, s, Options{})
	r := must(l.OpenOldest())(t)
	defer r.Close()
	r.HideSharedRotates()
	requireEnd := func(end binlog.Offset, then State) {
		t.Helper()
		r.Refresh()
		r.SeekTo(r.Limit())
		if state, _ := r.Refresh(); r.Limit() != end || state != then {
			t.Fatalf("%s ends at %d in state %d, want %d and %d", r.File().Path(), r.Limit(), state, end, then)
		}
	}
	for _, f := range s[:3] { // only the old primary has used the names that these give
		requireEnd(f.End(), FileEnded)
		check(t, r.NextFile())
	}
	requireEnd(beforeRotate, LogEnded)
	s = append(s, sourceFile{File: binlogtest.NewFile(fileName(2), 2000, binlogtest.Range(1, 1, 6).Union(binlogtest.Range(2, 1, 3))), generation: 2})
	check(t, s.feed(l, nil))
	requireEnd(beforeRotate, FileEnded)

	r.Close()
	*r = *must(l.OpenOldest())(t)
	r.HideSharedRotates()
	events := s[0].Events(binlog.FirstOffset)
	requireEnd(binlog.Offset(events[len(events)-2].LogPos()), FileEnded)
}
