package main

import (
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/mysql-relay/relay/integration/harness"
)

func compressWithZlib(b *bench) { b.compress("zlib") }
func compressWithZstd(b *bench) { b.compress("zstd") }

// compressed is a cost, with the bytes that it put on the wire.
type compressed struct {
	cost
	onWire int64
}

func (c compressed) percent() float64 { return 100 * float64(c.onWire) / float64(c.bytes) }

// compress has a real replica's receiver fetch the log at the default level,
// through a link that counts bytes.
func (b *bench) compress(algorithm string) {
	size := max(b.size/4, minSize) // the receiver is slow
	primary := b.primary(size)
	relay, replica := b.relay(primary), harness.StartMySQL(b, harness.MySQL84)
	end := primary.LogStatus(b).Position
	from := func(server *harness.Process, e harness.Endpoint) func() compressed {
		return func() compressed {
			var onWire atomic.Int64
			link := harness.StartProxy(b, e.Addr())
			link.SetTamper(func(_ int, _ int64, chunk []byte) int {
				onWire.Add(int64(len(chunk)))
				return len(chunk)
			})
			replica.Wipe(b)
			replica.ChangeSource(b, "SOURCE_HOST = '"+harness.Host+"', SOURCE_PORT = "+strconv.Itoa(link.Port),
				"SOURCE_USER = '"+e.User+"', SOURCE_PASSWORD = '"+e.Password+"', GET_SOURCE_PUBLIC_KEY = 1",
				"SOURCE_COMPRESSION_ALGORITHMS = '"+algorithm+"'")
			cpu, started := b.cpuTime(server), time.Now()
			replica.Exec(b, "START REPLICA IO_THREAD")
			replica.WaitReplica(b, func(s harness.ReplicaStatus) error {
				if s.Received().Before(end) {
					return fmt.Errorf("the replica has received up to %v, not %v", s.Received(), end)
				}
				return nil
			})
			return compressed{cost{size, time.Since(started), b.cpuTime(server) - cpu}, onWire.Load()}
		}
	}
	peers, relays := alternate(b, from(primary.Process, primary.Repl()), from(relay.Process, relay.Endpoint))
	path := "Catch-up, a replica with " + algorithm
	b.context(comparison{path, "CPU s/GB", "mysqld", median(peers, compressed.cpuPerGB), median(relays, compressed.cpuPerGB)})
	b.context(comparison{path, "% of log sent", "mysqld", median(peers, compressed.percent), median(relays, compressed.percent)})
}
