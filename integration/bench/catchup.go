package main

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mysql-relay/relay/integration/harness"
)

const catchUpReaders = 32

func catchUpByPosition(b *bench) {
	b.catchUpMany("by position", b.primary(b.size), together(catchUpReaders, harness.ByPosition), false, 2.5)
}

func catchUpByGTID(b *bench) {
	b.catchUpMany("by GTID", b.primary(b.size), together(catchUpReaders, harness.ByGTID), false, 2.5)
}

func catchUpWithTLS(b *bench) {
	b.catchUpMany("TLS", b.primary(b.size), together(catchUpReaders, harness.ByPosition), true, 1.5)
}

// catchUpApart starts each reader at another event. Their packets then have
// different numbers, and the relay can share nothing between them.
func catchUpApart(b *bench) {
	primary := b.primary(b.size)
	first := primary.BinaryLogs(b)[0]
	var requests []harness.DumpRequest
	for _, text := range primary.Query(b, fmt.Sprintf("SHOW BINLOG EVENTS IN '%s' LIMIT 3, %d", first, catchUpReaders)).Column(1) {
		offset, err := strconv.ParseInt(text, 10, 64)
		harness.Check(b, err)
		requests = append(requests, harness.DumpRequest{From: harness.Position{File: first, Offset: offset}})
	}
	b.catchUpMany("sharing nothing", primary, requests, false, 2.5)
}

func together(readers int, mode harness.Mode) []harness.DumpRequest {
	return slices.Repeat([]harness.DumpRequest{{Mode: mode}}, readers)
}

func (b *bench) catchUpMany(variant string, primary *harness.MySQL, requests []harness.DumpRequest, tls bool, factor float64) {
	peer, relay := b.catchUp(primary, requests, 1, tls)
	path := "Catch-up, 32 readers, " + variant
	b.lower(comparison{path, "CPU s/GB", "mysqld", median(peer, cost.cpuPerGB), median(relay, cost.cpuPerGB)}, factor)
	b.context(comparison{path, "MB/s", "mysqld", median(peer, cost.throughput), median(relay, cost.throughput)})
}

func catchUpAlone(b *bench) {
	const passes = 4 // one is too short to time
	peer, relay := b.catchUp(b.primary(b.size), together(1, harness.ByPosition), passes, false)
	b.higher(comparison{"Catch-up, 1 reader", "MB/s", "mysqld", median(peer, cost.throughput), median(relay, cost.throughput)}, 2.5)
	b.context(comparison{"Catch-up, 1 reader", "CPU s/GB", "mysqld", median(peer, cost.cpuPerGB), median(relay, cost.cpuPerGB)})
}

func (b *bench) catchUp(primary *harness.MySQL, requests []harness.DumpRequest, passes int, tls bool) (peerCosts, relayCosts []cost) {
	relay := b.relay(primary)
	from := func(server *harness.Process, e harness.Endpoint) func() cost {
		e.TLS = tls
		return func() cost {
			c := b.fetch(server, e, requests, passes)
			if want := int64(len(requests)*passes) * b.size * 99 / 100; c.bytes < want {
				b.Fatalf("readers got %d bytes, want at least %d", c.bytes, want)
			}
			return c
		}
	}
	return alternate(b, from(primary.Process, primary.Repl()), from(relay.Process, relay.Endpoint))
}

// readAll has each reader fetch the whole log passes times.
func (b *bench) readAll(server *harness.Process, e harness.Endpoint, readers, passes int, mode harness.Mode) cost {
	return b.fetch(server, e, together(readers, mode), passes)
}

// fetch has a reader make each request passes times, and returns what that cost server, logins included.
func (b *bench) fetch(server *harness.Process, e harness.Endpoint, requests []harness.DumpRequest, passes int) cost {
	var (
		bytes   atomic.Int64
		readers errgroup.Group
	)
	cpu, started := b.cpuTime(server), time.Now()
	for _, request := range requests {
		readers.Go(func() error {
			for range passes {
				n, err := readLog(e, request)
				if bytes.Add(n); err != nil {
					return err
				}
			}
			return nil
		})
	}
	harness.Check(b, readers.Wait())
	return cost{bytes.Load(), time.Since(started), b.cpuTime(server) - cpu}
}

func readLog(e harness.Endpoint, request harness.DumpRequest) (size int64, _ error) {
	stream, err := e.TryDump(request)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	return stream.Drain()
}
