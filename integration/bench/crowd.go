package main

import (
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"golang.org/x/sync/errgroup"

	"github.com/mysql-relay/relay/integration/harness"
)

const crowdSize = 1000

// replicaSetup is what a MySQL 8.4 replica asks before its dump, beside what every harness.Stream does.
var replicaSetup = []string{
	"SELECT UNIX_TIMESTAMP()", "SELECT @@GLOBAL.SERVER_ID", "SELECT @source_binlog_checksum", "SELECT @@GLOBAL.GTID_MODE", "SELECT @@GLOBAL.SERVER_UUID",
}

// crowd has many replicas connect at once, as they do after a fault in the
// network, and then times the relay's reports on them.
func crowd(b *bench) {
	primary := harness.StartMySQL(b, harness.MySQL84, "--max-connections=3000", "--back-log=4096")
	relay := b.relay(primary)
	for _, link := range []struct {
		name          string
		mysqld, relay harness.Endpoint
	}{{"TLS", primary.Repl().WithTLS(), relay.WithTLS()}, {"plain", primary.Repl(), relay.Endpoint}} {
		connect := func(server *harness.Process, e harness.Endpoint) func() cost {
			return func() cost {
				cpu, started := b.cpuTime(server), time.Now()
				defer b.connectCrowd(e)()
				return cost{wall: time.Since(started), cpu: b.cpuTime(server) - cpu}
			}
		}
		peers, relays := alternate(b, func() cost {
			defer primary.Rotate(b) // its dump threads notice a hang-up only when they write
			return connect(primary.Process, link.mysqld)()
		}, connect(relay.Process, link.relay))
		path := "1,000 replicas connect, " + link.name
		wall, cpu := func(c cost) float64 { return milliseconds(c.wall) }, func(c cost) float64 { return milliseconds(c.cpu) }
		b.beside(comparison{path, "ms", "mysqld", median(peers, wall), median(relays, wall)})
		b.beside(comparison{path, "CPU ms", "mysqld", median(peers, cpu), median(relays, cpu)})
	}

	defer b.connectCrowd(primary.Repl())()
	defer b.connectCrowd(relay.Endpoint)()
	b.besideMySQL("1,000 replicas: SHOW PROCESSLIST, 20 times", primary.Repl(), relay.Endpoint, b.repeated(20, "SHOW PROCESSLIST"))
	for _, page := range pages {
		b.alone("1,000 replicas: GET "+page, "ms", func() float64 { return b.timeFetch(relay.URL(page)) })
	}
}

// connectCrowd returns once every replica's dump has begun.
func (b *bench) connectCrowd(e harness.Endpoint) (hangUp func()) {
	from, streams := e.LogStatus(b).Position, make([]*harness.Stream, crowdSize)
	var group errgroup.Group
	for i := range streams {
		group.Go(func() (err error) {
			setup := append([]string{fmt.Sprintf("SET @replica_uuid = '%08x-0000-4000-8000-000000000000'", i)}, replicaSetup...)
			streams[i], err = e.TryDump(harness.DumpRequest{From: from, Follow: true, Setup: setup, Buffer: 4 << 10})
			for event := harness.Event(nil); err == nil && (event == nil || event.Type() != replication.FORMAT_DESCRIPTION_EVENT); {
				event, err = streams[i].Next()
			}
			return err
		})
	}
	harness.Check(b, group.Wait())
	return func() {
		for _, stream := range streams {
			stream.Close()
		}
	}
}
