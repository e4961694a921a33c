package main

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mysql-relay/relay/integration/harness"
)

const (
	liveInterval = 2 * time.Millisecond // 500 commits a second
	liveCommits  = 1500
)

// delivery is what one run of commits took to reach its readers.
type delivery struct {
	delays  []time.Duration // sorted, from the commit to its last event's arrival
	cpu     time.Duration   // of the server that the readers use
	catchUp cost            // what other readers fetched meanwhile
}

func (d delivery) p50() float64         { return milliseconds(d.delays[len(d.delays)/2]) }
func (d delivery) p99() float64         { return milliseconds(d.delays[len(d.delays)*99/100]) }
func (d delivery) cpuMicro() float64    { return d.cpu.Seconds() * 1e6 / float64(len(d.delays)) }
func (d delivery) catchUpRate() float64 { return d.catchUp.throughput() }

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

// liveFiltered gives the relay's readers a filter, which rewrites every commit.
func liveFiltered(b *bench) {
	const path = "Live, 1,000 filtered readers"
	l := b.newLive(b.idlePrimary())
	l.filter = filterCase{user: "renamed", rules: `rewrite_db = ["live->copy"]`}
	peer, relay := l.compare(1000)
	b.context(comparison{path, "p99 ms", "mysqld, unfiltered", median(peer, delivery.p99), median(relay, delivery.p99)})
	b.context(comparison{path, "peak MiB", "none", 0, l.relayPeak})
}

// liveMixed has ten more readers fetch the whole log over and over, as fast as
// they can. With zstd they keep the server's cores busy, and not their own.
func liveMixed(b *bench) {
	primary := b.primary(b.size)
	primary.Exec(b, "SET GLOBAL max_connections = 3000")
	l := b.newLive(primary)
	for _, c := range []struct {
		path    string
		readers int
		others  catchingUp
	}{
		{"Live, 500 readers", 500, catchingUp{}},
		{"Live, 500 readers, 10 catching up", 500, catchingUp{readers: 10}},
		{"Live, 1 reader, 10 catching up", 1, catchingUp{readers: 10}},
		{"Live, 1 reader, 10 catching up with zstd", 1, catchingUp{10, harness.Zstd}},
	} {
		l.others = c.others
		peer, relay := l.compare(c.readers)
		b.context(comparison{c.path, "p50 ms", "mysqld", median(peer, delivery.p50), median(relay, delivery.p50)})
		b.context(comparison{c.path, "p99 ms", "mysqld", median(peer, delivery.p99), median(relay, delivery.p99)})
		if c.others.readers > 0 {
			b.context(comparison{c.path, "MB/s of the 10", "mysqld", median(peer, delivery.catchUpRate), median(relay, delivery.catchUpRate)})
		}
	}
}

type live struct {
	*bench
	primary   *harness.MySQL
	writer    harness.Session
	filter    filterCase // of the relay's readers, if it has a user
	others    catchingUp
	relayPeak float64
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
		relay := l.startRelay()
		defer l.discard(relay)
		d := l.deliver(relay.Process, relay.Endpoint, readers)
		l.relayPeak = max(l.relayPeak, relay.PeakMiB(l))
		return d
	})
}

func (l *live) startRelay() *harness.Relay {
	if l.filter.user == "" {
		return l.relay(l.primary)
	}
	relay := l.filtering(l.primary, l.filter)
	relay.WaitStored(l, l.primary)
	relay.Endpoint = relay.As(l.filter.user, filterPassword)
	return relay
}

func (l *live) deliver(server *harness.Process, e harness.Endpoint, readers int) delivery {
	// No reader may wait for Go to schedule it: the system does that, as for separate programs.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.NumCPU() + l.others.readers))
	a := l.newAudience(e, harness.DumpRequest{From: l.primary.LogStatus(l).Position, Follow: true, Buffer: 16 << 10}, readers)
	defer a.leave()
	var listening errgroup.Group
	listening.Go(func() error { return a.listen(liveCommits) })

	stop := l.others.start(e)
	cpu, next := l.cpuTime(server), time.Now()
	for range liveCommits {
		l.writer.Exec(l, "INSERT INTO live.t (v) VALUES (REPEAT('x', 100))")
		next = next.Add(liveInterval)
		time.Sleep(time.Until(next))
	}
	harness.Check(l, listening.Wait())
	cpu = l.cpuTime(server) - cpu
	catchUp, err := stop()
	harness.Check(l, err)
	l.endDumps()
	slices.Sort(a.delays)
	return delivery{a.delays, cpu, catchUp}
}

// endDumps ends the primary's dump threads, which would notice a hang-up only during the next run.
func (l *live) endDumps() {
	for _, id := range l.primary.Query(l, "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'").Column(0) {
		_, _ = l.writer.Execute("KILL " + id) // it may have just ended
	}
}

// catchingUp is the readers beside the live ones.
type catchingUp struct {
	readers     int
	compression harness.Compression
}

func (c catchingUp) start(e harness.Endpoint) (stop func() (cost, error)) {
	var (
		stopped atomic.Bool
		bytes   atomic.Int64
		group   errgroup.Group
	)
	fetch := func() error {
		stream, err := e.WithCompression(c.compression).TryDump(harness.DumpRequest{})
		if err != nil {
			return err
		}
		defer stream.Close()
		size := 0
		for err == nil && !stopped.Load() {
			var event harness.Event
			event, err = stream.Next()
			size += len(event)
		}
		if bytes.Add(int64(size)); err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("catching up: %w", err)
		}
		return nil
	}
	started := time.Now()
	for range c.readers {
		group.Go(func() (err error) {
			for err == nil && !stopped.Load() {
				err = fetch()
			}
			return err
		})
	}
	return func() (cost, error) {
		stopped.Store(true)
		wall, err := time.Since(started), group.Wait()
		return cost{bytes: bytes.Load(), wall: wall}, err
	}
}
