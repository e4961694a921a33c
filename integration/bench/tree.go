package main

import (
	"fmt"
	"io"
	"path"
	"time"

	"github.com/mysql-relay/relay/integration/harness"
)

// archiveCatchUp reads a log that only the archive holds, beside one plain request for each of its objects.
func archiveCatchUp(b *bench) {
	const smallFiles, smallSize = 200, 256 << 10
	store, small := harness.StartS3(b), harness.StartMySQL(b, harness.MySQL84)
	small.CreateLedger(b)
	for range smallFiles {
		small.Exec(b, harness.Entry(smallSize), "FLUSH BINARY LOGS")
	}
	b.higher(b.fromArchive("Catch-up from the archive", store, b.primary(b.size), b.size), 0.7)
	b.context(b.fromArchive("Catch-up from the archive, 256 KiB files", store, small, smallFiles*smallSize))
}

func (b *bench) fromArchive(name string, store *harness.S3, primary *harness.MySQL, size int64) comparison {
	const passes = 4 // one is too short to time
	prefix := fmt.Sprint(primary.Port)
	relay := harness.StartRelay(b, harness.RelayConfig{
		Upstream: primary.Addr(), UpstreamKeys: harness.PlainLink, LogKeys: `max_size = "1B"`, Tables: harness.ArchiveTable(store.Addr(), prefix),
	})
	defer b.discard(relay)
	relay.WaitStored(b, primary)
	harness.WaitTrue(b, "the upload", func() bool { return len(relay.Files(b)) == 1 })
	keys := store.Keys(b, path.Join(prefix, primary.Value(b, "SELECT @@server_uuid")))

	peers, relays := alternate(b, func() (c cost) {
		started := time.Now()
		for range passes {
			for _, key := range keys {
				c.bytes += store.Download(b, key, io.Discard)
			}
		}
		c.wall = time.Since(started)
		return c
	}, func() cost { return b.readAll(relay.Process, relay.Endpoint, 1, passes, harness.ByPosition) })
	if min(peers[0].bytes, relays[0].bytes) < passes*size {
		b.Fatalf("%d objects gave %d bytes, and the relay %d", len(keys), peers[0].bytes, relays[0].bytes)
	}
	return comparison{name, "MB/s", "plain download", median(peers, cost.throughput), median(relays, cost.throughput)}
}

// tiers times one live reader at each depth of a chain, beside one a tier higher.
func tiers(b *bench) {
	const depth = 3
	l := b.newLive(b.idlePrimary())
	p50s := make([][]float64, depth+1)
	for range b.runs {
		p50s[0] = append(p50s[0], l.deliver(l.primary.Process, l.primary.Repl(), 1).p50())
		var chain []*harness.Relay
		for above := l.primary.Addr(); len(chain) < depth; {
			relay := harness.StartRelay(b, harness.RelayConfig{Upstream: above, UpstreamKeys: harness.PlainLink})
			chain, above = append(chain, relay), relay.Addr()
			relay.WaitStored(b, l.primary)
			// A run ends by cutting the first relay's dump, which it must have opened again.
			l.writer.Exec(b, "INSERT INTO live.t (v) VALUES ('')")
			relay.WaitStored(b, l.primary)
			p50s[len(chain)] = append(p50s[len(chain)], l.deliver(relay.Process, relay.Endpoint, 1).p50())
		}
		for _, relay := range chain {
			b.discard(relay)
		}
	}
	for tier := 1; tier <= depth; tier++ {
		b.context(comparison{fmt.Sprint("Live, 1 reader, tier ", tier), "p50 µs", "one tier higher", 1e3 * median(p50s[tier-1], itself), 1e3 * median(p50s[tier], itself)})
	}
}
