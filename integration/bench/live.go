package main

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"golang.org/x/sync/errgroup"

	"github.com/mysql-relay/relay/integration/harness"
)

const (
	liveInterval = 2 * time.Millisecond // 500 commits a second
	liveCommits  = 1500
)

// delivery is what one run of commits took to reach its readers.
type delivery struct {
	delays []time.Duration // sorted, from the commit to its last event's arrival
	cpu    time.Duration   // of the server that the readers use
}

func (d delivery) p50() float64      { return milliseconds(d.delays[len(d.delays)/2]) }
func (d delivery) p99() float64      { return milliseconds(d.delays[len(d.delays)*99/100]) }
func (d delivery) cpuMicro() float64 { return d.cpu.Seconds() * 1e6 / float64(len(d.delays)) }

func liveSingle(b *bench) {
	peer, relay := b.newLive(b.idlePrimary()).compare(1)
	direct := 1e3 * median(peer, delivery.p50)
	// The extra hop may add twice the direct delay.
	b.atMost(comparison{"Live, 1 reader", "p50 µs", "mysqld, no hop", direct, 1e3 * median(relay, delivery.p50)}, 3*direct)
}

func liveHundred(b *bench) {
	const path = "Live, 100 readers"
	peer, relay := b.newLive(b.idlePrimary()).compare(100)
	b.lower(comparison{path, "CPU µs/delivery", "mysqld", median(peer, delivery.cpuMicro), median(relay, delivery.cpuMicro)}, 2)
	b.lower(comparison{path, "p99 ms", "mysqld", median(peer, delivery.p99), median(relay, delivery.p99)}, 1)
}

func liveThousand(b *bench) {
	const path = "Live, 1,000 readers"
	l := b.newLive(b.idlePrimary())
	before := l.primary.PeakMiB(b)
	peer, relay := l.compare(1000)
	b.lower(comparison{path, "p99 ms", "mysqld", median(peer, delivery.p99), median(relay, delivery.p99)}, 4)
	b.atMost(comparison{path, "peak MiB", "mysqld, growth", l.primary.PeakMiB(b) - before, l.relayPeak}, 128)
}

// liveMixed has ten more readers fetch the whole log over and over, as fast as they can.
func liveMixed(b *bench) {
	const path, readers = "Live, 500 readers", 500
	primary := b.primary(b.size)
	primary.Exec(b, "SET GLOBAL max_connections = 3000")
	l := b.newLive(primary)
	peerAlone, relayAlone := l.compare(readers)
	l.catchingUp = 10
	peer, relay := l.compare(readers)
	for _, row := range []struct {
		path        string
		peer, relay []delivery
	}{{path, peerAlone, relayAlone}, {path + ", 10 catching up", peer, relay}} {
		b.context(comparison{row.path, "p50 ms", "mysqld", median(row.peer, delivery.p50), median(row.relay, delivery.p50)})
		b.context(comparison{row.path, "p99 ms", "mysqld", median(row.peer, delivery.p99), median(row.relay, delivery.p99)})
	}
}

type live struct {
	*bench
	primary    *harness.MySQL
	writer     harness.Session
	relayPeak  float64
	catchingUp int // readers beside the live ones
}

func (b *bench) idlePrimary() *harness.MySQL {
	return harness.StartMySQL(b, harness.MySQL84, "--max-connections=3000")
}

func (b *bench) newLive(primary *harness.MySQL) *live {
	writer := primary.Connect(b)
	writer.Exec(b, "CREATE DATABASE live", "CREATE TABLE live.t (id INT AUTO_INCREMENT PRIMARY KEY, v VARCHAR(100))")
	return &live{bench: b, primary: primary, writer: writer}
}

// compare charges mysqld only for what its readers add to the commits alone,
// and the relay for everything, its ingest included.
func (l *live) compare(readers int) (peers, relays []delivery) {
	commitsAlone := l.deliver(l.primary.Process, l.primary.Repl(), 0).cpu
	return alternate(l.bench, func() delivery {
		d := l.deliver(l.primary.Process, l.primary.Repl(), readers)
		d.cpu -= commitsAlone
		return d
	}, func() delivery {
		relay := l.relay(l.primary)
		defer l.discard(relay)
		d := l.deliver(relay.Process, relay.Endpoint, readers)
		l.relayPeak = max(l.relayPeak, relay.PeakMiB(l))
		return d
	})
}

func (l *live) deliver(server *harness.Process, e harness.Endpoint, readers int) delivery {
	request := harness.DumpRequest{From: l.primary.LogStatus(l).Position, Follow: true, Buffer: 16 << 10}
	var (
		delays = make([]time.Duration, readers*liveCommits)
		errs   = make([]error, readers)
		wg     sync.WaitGroup
	)
	for i := range readers {
		stream := e.Dump(l, request)
		defer stream.Close()
		stream.Until(l, replication.FORMAT_DESCRIPTION_EVENT)
		wg.Go(func() { errs[i] = timeArrivals(stream, delays[i*liveCommits:][:liveCommits]) })
	}

	stop := l.catchUp(e)
	cpu, next := l.cpuTime(server), time.Now()
	for range liveCommits {
		l.writer.Exec(l, "INSERT INTO live.t (v) VALUES (REPEAT('x', 100))")
		next = next.Add(liveInterval)
		time.Sleep(time.Until(next))
	}
	wg.Wait()
	cpu = l.cpuTime(server) - cpu
	harness.Check(l, errors.Join(append(errs, stop())...))
	l.endDumps()
	slices.Sort(delays)
	return delivery{delays, cpu}
}

func (l *live) catchUp(e harness.Endpoint) (stop func() error) {
	var (
		stopped atomic.Bool
		group   errgroup.Group
	)
	for range l.catchingUp {
		group.Go(func() (err error) {
			for err == nil && !stopped.Load() {
				_, err = readLog(e, harness.ByPosition)
			}
			return err
		})
	}
	return func() error {
		stopped.Store(true)
		return group.Wait()
	}
}

// endDumps ends the primary's dump threads, which would notice a hang-up only during the next run.
func (l *live) endDumps() {
	for _, id := range l.primary.Query(l, "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'").Column(0) {
		l.writer.Exec(l, "KILL "+id)
	}
}

// timeArrivals fills delays, by the commit time that the primary puts in each GTID event.
func timeArrivals(stream *harness.Stream, delays []time.Duration) error {
	const commitTimeOffset, commitTimeMask = 42, 1<<55 - 1
	var committed time.Time
	for len(delays) > 0 {
		event, err := stream.Next()
		if err != nil {
			return err
		}
		switch event.Type() {
		case replication.GTID_EVENT:
			committed = time.UnixMicro(int64(binary.LittleEndian.Uint64(event.Body()[commitTimeOffset:]) & commitTimeMask))
		case replication.XID_EVENT:
			delays[0], delays = time.Since(committed), delays[1:]
		}
	}
	return nil
}
