package relaylog

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/binlog/binlogtest"
	"github.com/mysql-relay/relay/internal/vfs/vfstest"
)

// scenario ingests through rotations, purges and a failover, flushing inside
// transactions, and notes what it would have acknowledged.
type scenario struct {
	source   source
	ackFile  int
	ackUntil binlog.Offset
}

func newScenario() *scenario {
	s := onePrimary(3, 4, 300)
	s[2].Transaction(binlogtest.ID(1, 13), checkpointSpacing+9, 50) // so that there is a checkpoint
	s[2].Transaction(binlogtest.ID(1, 14), 40)
	return &scenario{source: s.withFailover(14), ackFile: -1}
}

func (sc *scenario) run(l *Log) error {
	events := 0
	return sc.source.feed(l, func(e binlog.Event) error {
		w := l.Writer()
		if events++; events%3 == 0 || e.Kind() == binlog.KindXid {
			if err := w.Flush(); err != nil {
				return err
			}
		}
		if e.Kind() == binlog.KindRotate {
			// Nothing need stop for a purge that fails.
			_, _ = l.Purge(func(f File) bool { return f.Name == fileName(1) })
		}
		if e.Kind() != binlog.KindXid || events%8 < 3 {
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
	if err := sc.source.feed(l, nil); err != nil {
		t.Fatalf("%s: going on: %v", when, err)
	}
	sc.source.checkWhole(t, l)
	if _, got := l.End(); !got.Equal(binlogtest.Range(1, 1, 14).Union(binlogtest.Range(2, 1, 3))) {
		t.Fatalf("%s: executed %v", when, got)
	}
	check(t, l.Close())
}

func countSteps(t *testing.T, sc scenario) int {
	disk := vfstest.New()
	check(t, sc.run(must(Open("data", Options{FS: disk}))(t)))
	t.Logf("%d writes, syncs and renames", disk.Steps())
	return disk.Steps()
}

func TestCrashAtEveryStep(t *testing.T) {
	fresh := newScenario()
	for crash := range countSteps(t, *fresh) + 1 {
		sc, disk := *fresh, vfstest.New()
		disk.Fail(func(step int, _ string) bool { return step >= crash })
		if l, err := Open("data", Options{FS: disk}); err == nil {
			_ = sc.run(l) // it fails at the crash
		}
		sc.checkSurvivor(t, disk.PowerCut(nil), fmt.Sprintf("power cut at step %d", crash))
		for seed := range uint64(2) {
			sc.checkSurvivor(t, disk.PowerCut(rand.New(rand.NewPCG(seed, uint64(crash)))), fmt.Sprintf("power cut at step %d, seed %d", crash, seed))
		}
	}
}

// One operation fails, or several in a row; the relay goes on without a restart,
// and a power cut afterwards still loses nothing that it acknowledged.
func TestFaultAtEveryStep(t *testing.T) {
	fresh := newScenario()
	for fault := range countSteps(t, *fresh) {
		for _, length := range []int{1, 4} {
			sc, disk := *fresh, vfstest.New()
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
