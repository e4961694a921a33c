package main

import (
	"os"
	"strconv"
	"time"

	"github.com/mysql-relay/relay/integration/harness"
)

// ingest times each program from its start to its exit. The relay syncs every
// batch; mysqlbinlog syncs nothing.
func ingest(b *bench) {
	primary := b.primary(b.size)
	end := primary.LogStatus(b).Position

	peer, relay := alternate(b, func() cost {
		dir := b.TempDir()
		cmd := primary.Repl().Client(b, harness.MySQL84, "mysqlbinlog", "--read-from-remote-server", "--raw", "--to-last-log", "--result-file="+dir+"/", logName)
		started := time.Now()
		harness.Output(b, cmd)
		wall := time.Since(started)
		harness.Check(b, os.RemoveAll(dir))
		return cost{b.size, wall, usedCPU(cmd.ProcessState)}
	}, func() cost {
		relay := harness.NewRelay(b, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: harness.PlainLink, LogKeys: `sync_interval = "0s"`})
		started := time.Now()
		relay.Start(b)
		b.waitForEnd(relay, end)
		relay.Stop(b)
		wall := time.Since(started)
		b.discard(relay)
		return cost{b.size, wall, usedCPU(relay.Wait(b))}
	})
	const path, peerName = "Ingest, durable", "mysqlbinlog --raw"
	b.higher(comparison{path, "MB/s", peerName, median(peer, cost.throughput), median(relay, cost.throughput)}, 5)
	b.lower(comparison{path, "CPU s/GB", peerName, median(peer, cost.cpuPerGB), median(relay, cost.cpuPerGB)}, 8)
}

// waitForEnd is a WaitStored that is prompt and cheap enough to be timed.
func (b *bench) waitForEnd(relay *harness.Relay, end harness.Position) {
	session := relay.Connect(b)
	for deadline := time.Now().Add(harness.Patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		status, err := session.TryQuery("SHOW BINARY LOG STATUS")
		if err == nil && len(status.Rows) > 0 && status.Rows[0][0] == end.File && status.Rows[0][1] == strconv.FormatInt(end.Offset, 10) {
			return
		}
	}
	b.Fatalf("the relay did not reach %v", end)
}
