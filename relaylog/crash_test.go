package relaylog

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/binlog/binlogtest"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/vfs"
	"github.com/mysql-relay/relay/internal/vfs/vfstest"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

// scenario ingests through rotations, purges and a failover, flushing inside
// transactions, and notes what it would have acknowledged.
type scenario struct {
	source source
	last   gtid.Number // of the first primary
	// After every so many transactions comes a sync, and with purging one at each rotation.
	syncEvery int
	purging   bool

	ackFile  int
	ackUntil binlog.Offset
}

func scenarios(t *testing.T, test func(*testing.T, scenario)) {
	t.Helper()
	large := onePrimary(1, 0, 0)
	large[0].Transaction(binlogtest.ID(1, 1), seekindex.Spacing+9)
	large[0].Transaction(binlogtest.ID(1, 2), 40)
	small := onePrimary(14, 1, 30)
	small[8].Bytes = small[8].Bytes[:small[8].Events(binlog.FirstOffset)[5].LogPos()] // the primary was killed
	for name, sc := range map[string]scenario{
		"few files":            {source: onePrimary(3, 4, 300), last: 12, syncEvery: 2, purging: true},
		"many files to a sync": {source: small, last: 14, syncEvery: 4},
		"a checkpoint":         {source: large, last: 2, syncEvery: 1},
	} {
		sc.source, sc.ackFile = sc.source.withFailover(sc.last), -1
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, sc)
		})
	}
}

func (sc *scenario) run(l *Log) error {
	events, transactions := 0, 0
	return sc.source.feed(l, func(e binlog.Event) error {
		w := l.Writer()
		if events++; events%3 == 0 || e.Kind() == binlog.KindXid {
			if err := w.Flush(); err != nil {
				return err
			}
		}
		if e.Kind() == binlog.KindRotate && sc.purging {
			// Nothing need stop for a purge that fails.
			_, _ = l.Purge(func(f File) bool { return f.Name == fileName(1) })
		}
		if e.Kind() != binlog.KindXid {
			return nil
		}
		if transactions++; transactions%sc.syncEvery != 0 {
			return nil
		}
		synced, err := w.Sync()
		if err == nil {
			sc.ackFile, sc.ackUntil = sc.source.find(GenerationNumber(len(l.Generations())), synced.File), synced.Offset
		}
		return err
	})
}

// checkSurvivor reopens a disk: it must hold what was acknowledged, and take the rest.
func (sc *scenario) checkSurvivor(t *testing.T, disk *vfstest.Disk, when string) {
	t.Helper()
	l, err := Open("data", Options{FS: disk})
	if err != nil {
		t.Fatalf("%s: %v", when, err)
	}
	if file, end := sc.source.checkPrefix(t, l); file < sc.ackFile || file == sc.ackFile && end < sc.ackUntil {
		t.Fatalf("%s: recovered file %d up to %d, but acknowledged file %d up to %d", when, file, end, sc.ackFile, sc.ackUntil)
	}
	if files := l.Files(); len(files) > 0 {
		newest := files[len(files)-1]
		names := must(disk.Names(l.path(newest.Generation.String())))(t)
		if last := names[len(names)-1]; last != newest.Name {
			t.Fatalf("%s: %s is left behind %s", when, last, newest.Name)
		}
	}
	if err := sc.source.feed(l, nil); err != nil {
		t.Fatalf("%s: going on: %v", when, err)
	}
	sc.source.checkWhole(t, l)
	if _, got := l.End(); !got.Equal(binlogtest.Range(1, 1, sc.last).Union(binlogtest.Range(2, 1, 3))) {
		t.Fatalf("%s: executed %v", when, got)
	}
	check(t, l.Close())
	sc.source.checkWhole(t, must(OpenReadOnly("data", Options{FS: disk.PowerCut(nil)}))(t))
}

func countSteps(t *testing.T, sc scenario) int {
	disk := vfstest.New()
	check(t, sc.run(must(Open("data", Options{FS: disk}))(t)))
	t.Logf("%d writes, syncs and renames", disk.Steps())
	return disk.Steps()
}

func TestCrashAtEveryStep(t *testing.T) { scenarios(t, crashAtEveryStep) }

func crashAtEveryStep(t *testing.T, fresh scenario) {
	for crash := range countSteps(t, fresh) + 1 {
		sc, disk := fresh, vfstest.New()
		disk.Fail(func(step int, _ string) bool { return step >= crash })
		if l, err := Open("data", Options{FS: disk}); err == nil {
			_ = sc.run(l) // it fails at the crash
		}
		sc.checkSurvivor(t, disk.PowerCut(nil), fmt.Sprintf("power cut at step %d", crash))
		for seed := range uint64(3) {
			sc.checkSurvivor(t, disk.PowerCut(rand.New(rand.NewPCG(seed, uint64(crash)))), fmt.Sprintf("power cut at step %d, seed %d", crash, seed))
		}

		// Only the process dies. Its successor tells the primary where it stands, which acknowledges that.
		disk.Fail(nil)
		l := must(Open("data", Options{FS: disk}))(t)
		if file, end := sc.source.checkPrefix(t, l); file > sc.ackFile || file == sc.ackFile && end > sc.ackUntil {
			sc.ackFile, sc.ackUntil = file, end
		}
		sc.checkSurvivor(t, disk.PowerCut(nil), fmt.Sprintf("kill at step %d, then a power cut", crash))
	}
}

// One operation fails, or several in a row; the relay goes on without a restart,
// and a power cut afterwards still loses nothing that it acknowledged.
func TestFaultAtEveryStep(t *testing.T) { scenarios(t, faultAtEveryStep) }

func faultAtEveryStep(t *testing.T, fresh scenario) {
	for fault := range countSteps(t, fresh) {
		for _, length := range []int{1, 4} {
			sc, disk := fresh, vfstest.New()
			disk.Fail(func(step int, _ string) bool { return fault <= step && step < fault+length })
			when := fmt.Sprintf("%d faults at step %d", length, fault)
			var l *Log
			for tries := 0; ; tries++ {
				var err error
				if l == nil {
					l, err = Open("data", Options{FS: disk})
				}
				if err == nil {
					if err = sc.run(l); err == nil {
						break
					}
					sc.source.checkPrefix(t, l) // it keeps serving
				}
				if tries > length {
					t.Fatalf("%s: never recovers: %v", when, err)
				}
			}
			sc.source.checkWhole(t, l)
			sc.checkSurvivor(t, disk.PowerCut(nil), when)
		}
	}
}

// Faults, kills and power cuts in any order, so that one meets what another has left.
func TestFaultsOnTopOfEachOther(t *testing.T) {
	scenarios(t, func(t *testing.T, fresh scenario) {
		for seed := range uint64(min(100, 3000/fresh.source.kibibytes())) {
			sc, disk, chance := fresh, vfstest.New(), rand.New(rand.NewPCG(seed, 0))
			for life := range 8 {
				sc.live(disk, chance)
				sc.checkSurvivor(t, disk.PowerCut(chance), fmt.Sprintf("seed %d, life %d", seed, life))
				if chance.IntN(3) == 0 {
					disk = disk.PowerCut(chance)
				}
			}
		}
	})
}

// A sync or a purge may fall between any two steps of the writer, and so may a power cut.
func TestSyncAndPurgeBesideTheWriter(t *testing.T) {
	for seed := range uint64(20) {
		s, disk, chance := onePrimary(12, 2, 30).withFailover(24), vfstest.New(), rand.New(rand.NewPCG(seed, 0))
		l := must(Open("data", Options{FS: disk}))(t)
		disk.Fail(func(step int, _ string) bool { return step < 300 && chance.IntN(40) == 0 })
		ctx, stop := context.WithCancel(t.Context())
		var cuts []func()
		var beside sync.WaitGroup
		beside.Go(func() {
			for sc := (scenario{source: s, last: 24, ackFile: -1}); ctx.Err() == nil; runtime.Gosched() {
				generations := len(l.Generations())
				if synced, err := l.Writer().Sync(); err == nil && generations == len(l.Generations()) {
					sc.ackFile, sc.ackUntil = s.find(GenerationNumber(generations), synced.File), synced.Offset
				}
				then, after := sc, disk.PowerCut(rand.New(rand.NewPCG(seed, uint64(len(cuts)))))
				cuts = append(cuts, func() { then.checkSurvivor(t, after, fmt.Sprint("seed ", seed)) })
				_, _ = l.Purge(func(f File) bool { return f.Name < fileName(6) })
			}
		})
		for s.feed(l, func(binlog.Event) error { runtime.Gosched(); return l.Writer().Flush() }) != nil {
			continue // the faults end
		}
		stop()
		beside.Wait()
		s.checkWhole(t, l)
		for i := 0; i < len(cuts); i += 1 + len(cuts)/10 {
			cuts[i]()
		}
	}
}

func (s source) kibibytes() (n int) {
	for _, f := range s {
		n += 1 + len(f.Bytes)>>10
	}
	return n
}

// live is one process on a disk that fails now and then, until the process is killed.
func (sc *scenario) live(disk *vfstest.Disk, chance *rand.Rand) {
	death, odds := disk.Steps()+chance.IntN(60), 4+chance.IntN(30)
	disk.Fail(func(step int, _ string) bool { return step >= death || chance.IntN(odds) == 0 })
	l, err := Open("data", Options{FS: disk})
	for done := err != nil; !done && disk.Steps() < death; {
		if l.Writer().Rewind() != nil {
			continue
		}
		if tail, ok := l.Writer().Tail(); ok { // asking to go on from there acknowledges it
			sc.ackFile, sc.ackUntil = sc.source.find(tail.Generation.Number, tail.End.File), tail.End.Offset
		}
		done = sc.run(l) == nil
	}
}

// The last process died after a failed sync, and the next cannot write those bytes again at first.
func TestRestartAcknowledgesNothingThatItCouldNotWriteAgain(t *testing.T) {
	s, disk := onePrimary(1, 9, 100), vfstest.New()
	l := must(Open("data", Options{FS: disk}))(t)
	check(t, s.feed(l, nil))
	disk.Fail(func(_ int, operation string) bool { return operation == "sync" })
	_, _ = l.Writer().Sync()

	disk.Fail(func(_ int, operation string) bool { return operation == "write" })
	l = must(Open("data", Options{FS: disk}))(t)
	s.checkWhole(t, l)
	disk.Fail(nil)
	check(t, l.Writer().Rewind())
	s.checkWhole(t, must(Open("data", Options{FS: disk.PowerCut(nil)}))(t))
}

func TestGenerationThatNeverBeganEndsNoOther(t *testing.T) {
	s, disk := onePrimary(1, 2, 10), vfstest.New()
	l := must(Open("data", Options{FS: disk}))(t)
	check(t, s.withFailover(2).feed(l, nil))
	// This is the folder just after log.json was saved.
	check(t, errors.Join(disk.Remove(l.path("gen2/"+fileName(1))), l.seals.Replace(nil), l.saveIndex(l.view().segments[:1])))
	if g := must(Open("data", Options{FS: disk}))(t).Generations(); len(g) != 1 || g[0].spanOf(fileName(2)) != 0 {
		t.Errorf("the old primary's next file has no place in %+v", g)
	}
}

// Zeros or a missing end in a list may be a tear, but never cost a file that was synced.
func TestDamagedListsCutNothing(t *testing.T) {
	s := onePrimary(4, 1, 10)
	s[1].Bytes = s[1].Bytes[:s[1].Events(binlog.FirstOffset)[5].LogPos()] // the primary was restarted
	s[2].Name, s[3].Name = "renamed.000001", "renamed.000002"
	s[2].Bytes = s[2].Bytes[:s[2].Events(binlog.FirstOffset)[5].LogPos()]
	s = s.withFailover(4)
	for files := 1; files <= len(s); files++ {
		whole := vfstest.New()
		l := must(Open("data", Options{FS: whole}))(t)
		check(t, errors.Join(s[:files].feed(l, nil), l.Close()))
		whole.WriteBack()
		for _, path := range []string{l.path(indexName), l.path(sealsName)} {
			data := must(vfs.ReadFile(whole, path))(t)
			for n := range data {
				for _, rest := range [][]byte{nil, append([]byte{0}, data[n+1:]...)} {
					disk := whole.PowerCut(nil)
					check(t, vfs.Replace(disk, path, slices.Concat(data[:n], rest)))
					if l, err := Open("data", Options{FS: disk}); err == nil && len(l.Files()) != files {
						t.Fatalf("with %s damaged after %d bytes, %d of %d files are left", path, n, len(l.Files()), files)
					}
				}
			}
		}
	}
}

func TestNothingIsAcknowledgedAfterAFailedSync(t *testing.T) {
	s, disk := onePrimary(1, 2, 10), vfstest.New()
	l := must(Open("data", Options{FS: disk}))(t)
	check(t, s.feed(l, nil))
	disk.Fail(func(_ int, operation string) bool { return operation == "sync" })
	if _, err := l.Writer().Sync(); err == nil {
		t.Fatal("the sync did not fail")
	}
	disk.Fail(nil)
	if pos, err := l.Writer().Sync(); err == nil {
		t.Fatalf("a second sync vouches for %v, which the kernel has dropped", pos)
	}
	check(t, l.Writer().Rewind())
	if _, got := l.End(); !got.IsEmpty() {
		t.Fatalf("%v are kept though they were never synced", got)
	}
}

func TestKillLosesNoFileThatWasServed(t *testing.T) {
	s, disk := onePrimary(9, 1, 10), vfstest.New()
	check(t, s.feed(must(Open("data", Options{FS: disk}))(t), nil))
	s.checkWhole(t, must(Open("data", Options{FS: disk}))(t))
}

func TestFilesShareTheirSyncs(t *testing.T) {
	const files = 2 * maxWriting
	disk, counts := vfstest.New(), map[string]int{}
	disk.Fail(func(_ int, operation string) bool {
		counts[operation]++
		return false
	})
	l := must(Open("data", Options{FS: disk}))(t)
	check(t, errors.Join(onePrimary(files, 1, 10).feed(l, nil), l.Close()))
	const once = 20
	if counts["sync"] > files+once || counts["create"] > files+once || counts["syncdir"]+counts["rename"] > once {
		t.Errorf("%d files took %v", files, counts)
	}
}

func TestFailedSyncTakesBackLaterFiles(t *testing.T) {
	s, disk := onePrimary(4, 2, 10), vfstest.New()
	l := must(Open("data", Options{FS: disk}))(t)
	check(t, s.feed(l, nil))
	var readers []*Reader
	for _, f := range l.Files() {
		r := must(l.OpenFile(f))(t)
		defer r.Close()
		r.SeekTo(r.Limit())
		readers = append(readers, r)
	}
	_, changed := readers[3].Refresh()
	disk.Fail(func(_ int, operation string) bool { return operation == "sync" })
	_, _ = l.Writer().Sync()
	disk.Fail(nil)
	check(t, l.Writer().Rewind())
	if _, got := l.End(); len(l.Files()) != 1 || !got.IsEmpty() {
		t.Fatalf("%v are kept in %v though they were never synced", got, l.Files())
	}
	<-changed
	for _, r := range readers {
		if state, _ := r.Refresh(); state != FileEnded || !errors.Is(r.NextFile(), errCutBack) {
			t.Errorf("the reader of %s is not told", r.File().Name)
		}
	}
	check(t, s.feed(l, nil))
	s.checkAll(t, l)
}

// The seals and the seek files each show how far the log was synced, so that either may be lost.
func TestLostIndexesCutNothing(t *testing.T) {
	s := onePrimary(5, 1, 10)
	s[1].Bytes = s[1].Bytes[:s[1].Events(binlog.FirstOffset)[5].LogPos()] // the primary was killed
	for _, pattern := range []string{sealsName, "seek/gen*", "seek/*"} {
		l := mirror(t, s, Options{})
		check(t, l.Close())
		for _, path := range must(filepath.Glob(l.path(pattern)))(t) {
			check(t, os.Remove(path))
		}
		s.checkAll(t, reopen(t, reopen(t, l)))
	}
	l := mirror(t, s, Options{})
	check(t, l.Close())
	editFile(t, l, sealsName, func(b []byte) []byte { return b[1:] })
	s.checkAll(t, reopen(t, l))
}
