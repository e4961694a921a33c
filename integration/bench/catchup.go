package main

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mysql-relay/relay/integration/harness"
)

const catchUpReaders = 32

func catchUpByPosition(b *bench) { b.catchUpMany("by position", harness.ByPosition, false, 2.5) }
func catchUpByGTID(b *bench)     { b.catchUpMany("by GTID", harness.ByGTID, false, 2.5) }
func catchUpWithTLS(b *bench)    { b.catchUpMany("TLS", harness.ByPosition, true, 1.5) }

func (b *bench) catchUpMany(variant string, mode harness.Mode, tls bool, factor float64) {
	peer, relay := b.catchUp(catchUpReaders, 1, mode, tls)
	path := "Catch-up, 32 readers, " + variant
	b.lower(comparison{path, "CPU s/GB", "mysqld", median(peer, cost.cpuPerGB), median(relay, cost.cpuPerGB)}, factor)
	b.context(comparison{path, "MB/s", "mysqld", median(peer, cost.throughput), median(relay, cost.throughput)})
}

func catchUpAlone(b *bench) {
	const passes = 4 // one is too short to time
	peer, relay := b.catchUp(1, passes, harness.ByPosition, false)
	b.higher(comparison{"Catch-up, 1 reader", "MB/s", "mysqld", median(peer, cost.throughput), median(relay, cost.throughput)}, 2.5)
	b.context(comparison{"Catch-up, 1 reader", "CPU s/GB", "mysqld", median(peer, cost.cpuPerGB), median(relay, cost.cpuPerGB)})
}

func (b *bench) catchUp(readers, passes int, mode harness.Mode, tls bool) (peerCosts, relayCosts []cost) {
	primary := b.primary(b.size)
	relay := b.relay(primary)
	from := func(server *harness.Process, e harness.Endpoint) func() cost {
		e.TLS = tls
		return func() cost {
			c := b.readAll(server, e, readers, passes, mode)
			if want := int64(readers*passes) * b.size; c.bytes < want {
				b.Fatalf("readers got %d bytes, want at least %d", c.bytes, want)
			}
			return c
		}
	}
	return alternate(b, from(primary.Process, primary.Repl()), from(relay.Process, relay.Endpoint))
}

// readAll has each reader fetch the whole log passes times, and returns what that cost server, logins included.
func (b *bench) readAll(server *harness.Process, e harness.Endpoint, readers, passes int, mode harness.Mode) cost {
	var (
		bytes atomic.Int64
		errs  = make([]error, readers)
		wg    sync.WaitGroup
	)
	cpu, started := b.cpuTime(server), time.Now()
	for i := range readers {
		wg.Go(func() {
			for range passes {
				n, err := readLog(e, mode)
				bytes.Add(n)
				errs[i] = errors.Join(errs[i], err)
			}
		})
	}
	wg.Wait()
	harness.Check(b, errors.Join(errs...))
	return cost{bytes.Load(), time.Since(started), b.cpuTime(server) - cpu}
}

func readLog(e harness.Endpoint, mode harness.Mode) (size int64, _ error) {
	stream, err := e.TryDump(harness.DumpRequest{Mode: mode})
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	return stream.Drain()
}
