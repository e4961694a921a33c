package relaylog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/binlog/binlogtest"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/vfs/vfstest"
	"github.com/mysql-relay/relay/relaylog/objects"
	"github.com/mysql-relay/relay/relaylog/objects/objectstest"
)

// archiving keeps on the disk only what the store lacks.
func archiving(store objects.Store) Options {
	return Options{MaxSize: 1, Archive: &ArchiveOptions{Store: store, Upstreams: []string{"db1:3306"}}}
}

// archiveRound does what Run does, once.
func archiveRound(t testing.TB, l *Log) error {
	l.syncClosed()
	return errors.Join(l.archive.work(t.Context()), l.retain(time.Now()))
}

func archived(t testing.TB, s source, store objects.Store) *Log {
	t.Helper()
	l := mirror(t, s, archiving(store))
	check(t, archiveRound(t, l))
	return l
}

// filled returns a store to which a relay has archived s.
func filled(t *testing.T, s source) *objectstest.Store {
	t.Helper()
	store := objectstest.New()
	l := openOn(t, vfstest.New(), store)
	check(t, errors.Join(s.feed(l, nil), archiveRound(t, l)))
	return store
}

func always(string, string) bool { return true }

func keyOf(server byte, file int) string {
	return binlogtest.Server(server).String() + "/" + fileName(file)
}

func at(file int, offset binlog.Offset) Coordinate {
	return Coordinate{Position: binlog.Position{File: fileName(file), Offset: offset}}
}

// from is the rest of a source, for a relay that starts at one of its files.
func (s source) from(file int) source {
	rest := append(source{}, s[file:]...)
	rest[0].opens = s[0].opens
	return rest
}

// checkAll asserts that the log has every file of s, also for a reader that goes from one to the next.
func (s source) checkAll(t testing.TB, l *Log) {
	t.Helper()
	s.checkWhole(t, l)
	r := must(l.OpenOldest())(t)
	defer r.Close()
	for i, f := range s {
		if i > 0 {
			check(t, r.NextFile())
		}
		for _, want := range f.Events(binlog.FirstOffset) {
			if got := must(r.Next())(t); !bytes.Equal(got, want) {
				t.Fatalf("%v is not the source's", r.Position())
			}
		}
	}
}

func requireAway(t *testing.T, what string, r *Reader, err error) {
	t.Helper()
	if r != nil || !errors.Is(err, ErrArchiveAway) || isDamage(err) || errors.Is(err, io.EOF) {
		t.Errorf("%s: %v, want a fault that passes", what, err)
	}
}

func TestStoreAwayRefusesNoReader(t *testing.T) {
	s, store := onePrimary(3, 3, 10).withFailover(9), objectstest.New()
	l := archived(t, s, store)
	if files := local(l.view().segments); len(files) != 1 {
		t.Fatalf("%d files are on the disk", len(files))
	}
	store.Fail(always)
	l = reopen(t, l)

	r, err := l.OpenByGTID(gtid.Set{})
	requireAway(t, "by GTID", r, err)
	r, err = l.OpenAt(at(2, binlog.FirstOffset))
	requireAway(t, "by position", r, err)
	r, err = l.OpenAt(at(1, s[0].End()-1))
	requireAway(t, "by a name that both generations have", r, err)

	// These need nothing from the store.
	store.Fail(func(operation, key string) bool {
		t.Errorf("%s %s", operation, key)
		return true
	})
	if purged := l.Purged(); !purged.IsEmpty() {
		t.Errorf("%v count as purged", purged)
	}
	_, executed := l.End()
	must(l.OpenByGTID(executed))(t).Close()
	must(l.OpenByTime(time.Unix(2000, 0)))(t).Close()
	mirrored := at(1, binlog.FirstOffset)
	mirrored.Fingerprint = FingerprintOf(&s[3].Format)
	must(l.OpenAt(mirrored))(t).Close()
	must(l.OpenAt(at(1, s[3].End())))(t).Close() // past the end of the older file

	store.Fail(nil)
	s.checkAll(t, l)
}

func TestNothingCountsAsPurgedBeforeTheFirstListing(t *testing.T) {
	s, store := onePrimary(4, 3, 10), objectstest.New()
	archived(t, s, store)
	l := mirror(t, s.from(3), archiving(store))
	r, err := l.OpenByGTID(gtid.Set{})
	requireAway(t, "by GTID", r, err)
	r, err = l.OpenAt(at(1, binlog.FirstOffset))
	requireAway(t, "by position", r, err)
	r, err = l.OpenOldest()
	requireAway(t, "from the start", r, err)
	check(t, archiveRound(t, l))
	s.checkAll(t, l)

	l = archived(t, s.from(3), objectstest.New())
	if _, err := l.OpenByGTID(gtid.Set{}); !errors.As(err, new(*PurgedError)) {
		t.Errorf("after the listing: %v", err)
	}
}

// The store fails from one request on, which may yet have taken effect.
func TestStoreFailsAtEveryStep(t *testing.T) {
	s := onePrimary(3, 2, 10).withFailover(6)
	for fault, reached := 0, true; reached; fault++ {
		store, step := objectstest.New(), 0
		options := archiving(store)
		options.FS = vfstest.New()
		l := mirror(t, s, options)
		store.Fail(func(string, string) bool {
			step++
			return step > fault
		})
		reached = archiveRound(t, l) != nil
		store.Fail(nil)
		s.checkAll(t, l)
		check(t, archiveRound(t, l))
		if status, _ := l.ArchiveStatus(); status.Files != 3 || status.PendingFiles != 0 {
			t.Fatalf("after a fault at step %d: %+v", fault, status)
		}
		s.checkAll(t, reopen(t, l))
	}
}

// crashes runs a job once for each step of the disk, with a power cut there.
func crashes(t *testing.T, prepare func(*vfstest.Disk) (job func(), survives func(*vfstest.Disk))) {
	t.Helper()
	for crash, reached := 0, true; reached; crash++ {
		disk := vfstest.New()
		job, survives := prepare(disk)
		first := disk.Steps()
		disk.Fail(func(step int, _ string) bool { return step >= first+crash })
		job()
		reached = disk.Steps() > first+crash
		survives(disk.PowerCut(nil))
		survives(disk.PowerCut(rand.New(rand.NewPCG(1, uint64(crash)))))
	}
}

func openOn(t *testing.T, disk *vfstest.Disk, store objects.Store) *Log {
	t.Helper()
	options := archiving(store)
	options.FS = disk
	return must(Open("data", options))(t)
}

func TestCrashWhileArchiving(t *testing.T) {
	s := onePrimary(3, 2, 10).withFailover(6)
	crashes(t, func(disk *vfstest.Disk) (func(), func(*vfstest.Disk)) {
		store := objectstest.New()
		l := openOn(t, disk, store)
		check(t, s.feed(l, nil))
		return func() { _ = archiveRound(t, l) }, func(disk *vfstest.Disk) {
			l := openOn(t, disk, store)
			check(t, errors.Join(s.feed(l, nil), archiveRound(t, l)))
			s.checkAll(t, l)
		}
	})
}

func TestCrashWhileRestoring(t *testing.T) {
	s := onePrimary(4, 2, 10)
	origins := []Origin{{Source: binlogtest.Server(1)}}
	for _, storeAnswers := range []bool{true, false} {
		crashes(t, func(disk *vfstest.Disk) (func(), func(*vfstest.Disk)) {
			store := filled(t, s)
			l := openOn(t, disk, store)
			return func() { _, _ = l.Writer().Restore(t.Context(), origins) }, func(disk *vfstest.Disk) {
				l := openOn(t, disk, store)
				if storeAnswers && l.Writer().CanRestore() {
					must(l.Writer().Restore(t.Context(), origins))(t)
				}
				check(t, errors.Join(s.from(2).feed(l, nil), archiveRound(t, l)))
				s.checkAll(t, l)
			}
		})
	}
}

func TestRestoreGivesWayToThePrimary(t *testing.T) {
	s := onePrimary(4, 2, 10)
	for fault, reached := 0, true; reached; fault++ {
		store := filled(t, s)
		l, step := openOn(t, vfstest.New(), store), 0
		store.Fail(func(string, string) bool {
			step++
			return step > fault
		})
		restored, _ := l.Writer().Restore(t.Context(), []Origin{{Source: binlogtest.Server(1)}})
		reached = !restored
		check(t, s.from(2).feed(l, nil))
		store.Fail(nil)
		check(t, archiveRound(t, l))
		s.checkAll(t, l)
	}
}

func TestOnlyTheRelaysOwnLogIsRestored(t *testing.T) {
	store := objectstest.New()
	original := onePrimary(3, 2, 10)
	archived(t, original, store)
	// A copy of the primary was promoted elsewhere, and its relay wrote to the prefix last.
	fork := onePrimary(3, 2, 10).withFailover(6)
	fork[3].Rotate(fileName(2))
	fork = append(fork, sourceFile{File: binlogtest.NewFile(fileName(2), 2000, binlogtest.Range(1, 1, 6).Union(binlogtest.Range(2, 1, 3))), generation: 2})
	archived(t, fork, store)

	for name, c := range map[string]struct {
		origins  []Origin
		upstream string
		want     int // files
	}{
		"the primary":                  {[]Origin{{binlogtest.Server(1), binlogtest.Range(1, 1, 9)}}, "", 2},
		"the copy":                     {[]Origin{{Source: binlogtest.Server(2)}}, "", 4},
		"a promoted replica":           {[]Origin{{binlogtest.Server(3), binlogtest.Range(1, 1, 9)}}, "", 2},
		"a stranger":                   {[]Origin{{binlogtest.Server(4), binlogtest.Range(4, 1, 9)}}, "db1:3306", 0},
		"no answer at the old address": {nil, "db1:3306", 4},
		"no answer at another":         {nil, "db9:3306", 0},
	} {
		l := openOn(t, vfstest.New(), store)
		l.archive.Upstreams = []string{c.upstream}
		if _, err := l.Writer().Restore(t.Context(), c.origins); len(l.Files()) != c.want {
			t.Errorf("%s: restored %v, %v", name, l.Files(), err)
		}
	}
}

func TestAnotherLogIsNeverOverwritten(t *testing.T) {
	s, store := onePrimary(3, 2, 10), objectstest.New()
	l := archived(t, s, store)
	reset := onePrimary(4, 3, 20) // the same server and file names, in the same second
	intruder := mirror(t, reset, archiving(store))
	if err := archiveRound(t, intruder); !errors.Is(err, errSharedPrefix) || len(local(intruder.view().segments)) != len(reset) {
		t.Errorf("%v, with %v", err, intruder.Files())
	}
	s.checkAll(t, l)
}

// After a reset, someone copies the server's new files to the keys that retention has freed.
func TestExpiredNamesAreNotFilledFromAnotherLog(t *testing.T) {
	s, store := onePrimary(5, 2, 10), objectstest.New()
	l := archived(t, s, store)
	l.archive.Retention = time.Nanosecond
	check(t, archiveRound(t, l))
	l.archive.Retention = 0

	reset := onePrimary(5, 3, 20)
	for i, f := range reset {
		reset[i].File = binlogtest.NewFile(f.Name, 3000, gtid.Set{})
		reset[i].Rotate(fileName(i + 2))
	}
	for i, f := range reset[:3] {
		check(t, objects.PutBytes(t.Context(), store, keyOf(1, i+1), f.Bytes))
	}
	l.archive.doubted.Store(true)
	check(t, archiveRound(t, l))
	if first := l.Files()[0].Name; first != fileName(4) {
		t.Fatalf("the log starts at %s", first)
	}
}

func TestPromotedReplicaJoinsThePrefix(t *testing.T) {
	s, store := onePrimary(3, 2, 10), objectstest.New()
	archived(t, s, store)
	promoted := s.withFailover(6)[3:]
	promoted[0].generation, promoted[0].opens = 1, &Generation{Source: binlogtest.Server(2)}
	archived(t, promoted, store)
}

func TestObjectFoundInPlaceIsRead(t *testing.T) {
	s, store := onePrimary(3, 2, 10), objectstest.New()
	archived(t, s, store)
	store.Edit(keyOf(1, 1), func(b []byte) []byte { return append(b[:len(b)-1], ^b[len(b)-1]) })
	s.checkAll(t, archived(t, s, store))
}

func TestDamagedFileIsNotArchived(t *testing.T) {
	s := onePrimary(3, 2, 10)
	l := mirror(t, s, archiving(objectstest.New()))
	editFile(t, l, "gen1/"+fileName(1), func(b []byte) []byte { return append(b[:len(b)-1], ^b[len(b)-1]) })
	if err := archiveRound(t, l); !isDamage(err) || len(local(l.view().segments)) != 3 {
		t.Fatalf("%v, with %v", err, l.Files())
	}
}

func TestPurgeRacesAnUpload(t *testing.T) {
	s, store := onePrimary(4, 2, 10), objectstest.New()
	l := mirror(t, s, archiving(store))
	beside := must(OpenReadOnly(l.dir, l.options))(t)
	store.Fail(func(operation, key string) bool {
		check(t, l.retain(time.Now()))
		must(l.Purge(func(File) bool { return true }))(t)
		if name := key[strings.LastIndexByte(key, '/')+1:]; inOrder(fileName(1), name) {
			if _, err := os.Stat(l.path("gen1/" + name)); err != nil {
				t.Errorf("at %s: %v", operation, err)
			}
		}
		return false
	})
	check(t, archiveRound(t, l))
	store.Fail(nil)
	s.checkAll(t, l)
	s.checkAll(t, beside) // which listed the files while they were local
}

func TestObjectsLeaveTheArchive(t *testing.T) {
	s, store := onePrimary(5, 2, 10), objectstest.New()
	l := archived(t, s, store)
	requireFirst := func(file int) {
		t.Helper()
		check(t, archiveRound(t, l))
		got, want := fmt.Sprint(l.Files()[0].Name, l.Purged()), fmt.Sprint(fileName(file), binlogtest.Range(1, 1, gtid.Number(2*file-2)))
		if got != want {
			t.Fatalf("the log starts at %s, want %s", got, want)
		}
	}

	// Someone else removes one. The reader that misses it brings on a listing.
	check(t, store.Remove(t.Context(), keyOf(1, 1)))
	r := must(l.OpenOldest())(t)
	_, err := r.Next()
	r.Close()
	requireAway(t, "a missing object", nil, err)
	requireFirst(2)

	// Retention spares a file that is being read, and the newest.
	l.archive.Retention = time.Nanosecond
	r = must(l.OpenAt(at(3, binlog.FirstOffset)))(t)
	requireFirst(3)
	r.Close()
	requireFirst(4)
}

// afterReset is onePrimary, made later.
func afterReset(files int) source {
	s := onePrimary(files, 3, 20)
	for i, f := range s {
		first := gtid.Number(3 * i)
		s[i].File = binlogtest.NewFile(f.Name, 3000, binlogtest.Range(1, 1, first))
		for n := range gtid.Number(3) {
			s[i].Transaction(binlogtest.ID(1, first+n+1), 20)
		}
		if i < files-1 {
			s[i].Rotate(fileName(i + 2))
		}
	}
	return s
}

func restored(t *testing.T, store objects.Store) *Log {
	t.Helper()
	l := openOn(t, vfstest.New(), store)
	must(l.Writer().Restore(t.Context(), []Origin{{Source: binlogtest.Server(1)}}))(t)
	return l
}

func TestResetLogGetsASeriesOfItsOwn(t *testing.T) {
	old, reset := onePrimary(5, 2, 10), afterReset(8)
	for name, c := range map[string]struct{ old, reset source }{
		"the same names":     {old, reset},
		"the names before":   {old.from(3), reset[:3]},
		"far before":         {old.from(3), reset[:2]},
		"the names after":    {old, reset.from(4)},
		"the names around":   {old.from(2), reset},
		"one name in common": {old, reset.from(3)},
	} {
		t.Run(name, func(t *testing.T) {
			store := objectstest.New()
			first := archived(t, c.old, store)
			second := archived(t, c.reset, store)
			series := second.Generations()[0].Series
			if series == first.Generations()[0].Series {
				t.Fatalf("both logs are in %s", series)
			}
			first.archive.doubted.Store(true)
			check(t, archiveRound(t, first))
			c.old.checkAll(t, first)
			c.reset[:len(c.reset)-1].checkAll(t, restored(t, store))
			if third := archived(t, c.reset.from(len(c.reset)-1), store); third.Generations()[0].Series != series {
				t.Errorf("another relay of the new log goes to %s, not %s", third.Generations()[0].Series, series)
			}
		})
	}
}

// A Previous_gtids that leaves GTIDs out looks like a reset to a relay that has lost its list.
func TestOwnSeriesIsNeverLeft(t *testing.T) {
	s := onePrimary(3, 2, 10)
	s[2].File = binlogtest.NewFile(fileName(3), 1000, binlogtest.Range(1, 1, 2))
	l := archived(t, s, objectstest.New())
	check(t, os.Remove(l.path(archivedName)))
	l = reopen(t, l)
	check(t, archiveRound(t, l))
	s.checkAll(t, l)
}

func TestNamesThatJump(t *testing.T) {
	s := onePrimary(6, 2, 10)
	for i, name := range []string{"b.000008", "b.000009", "a.000001", "a.000002", "a.000007", "b.000001"} {
		s[i].Name = name
	}
	for i := range s[:5] {
		events := s[i].Events(binlog.FirstOffset)
		s[i].Bytes = s[i].Bytes[:events[len(events)-2].LogPos()]
		s[i].Rotate(s[i+1].Name)
	}
	for n := 2; n <= len(s); n++ {
		l := restored(t, filled(t, s[:n]))
		s[:n-1].checkAll(t, l)
		check(t, s.feed(l, nil))
		s.checkAll(t, l)
		if got, want := fmt.Sprint(l.Generations()[0].Jumps), "[{b.000009 a.000001} {a.000002 a.000007} {a.000007 b.000001}]"; got != want {
			t.Errorf("the jumps are %s", got)
		}
	}
}

func TestLargeGTIDSetsAreNotKeptForEachFile(t *testing.T) {
	var old gtid.Set
	for n := range gtid.Number(100) {
		old.Add(binlogtest.ID(3, 2*n+1))
	}
	s, store := onePrimaryAfter(old, 6, 2, 10), objectstest.New()
	l := archived(t, s, store)
	for range 2 {
		s.checkAll(t, l)
		for _, closed := range l.view().sealed() {
			if closed.head.Load() != nil {
				t.Errorf("the head of %s is still in memory", closed.name)
			}
		}
		store.Fail(always)
		if _, executed := l.End(); !l.Purged().Equal(old) || !executed.Equal(old.Union(binlogtest.Range(1, 1, 12))) {
			t.Errorf("%v are purged of %v", l.Purged(), executed)
		}
		store.Fail(nil)
		l = reopen(t, l)
	}
}
