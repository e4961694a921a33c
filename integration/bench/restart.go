package main

import (
	"errors"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mysql-relay/relay/integration/harness"
)

// restart times a server from its start after kill -9, with all of the log in
// its open file, to the end of a dump of nothing new.
func restart(b *bench) {
	for _, size := range []int64{b.size / largeFactor, b.size * largeFactor} {
		primary := b.primary(size)
		peer, relay := alternate(b, func() time.Duration { return b.restartMySQL(size) }, func() time.Duration { return b.restartRelay(primary, size) })
		path := "Restart after kill -9, " + humanize.Bytes(uint64(size)) + " file"
		b.atMost(comparison{path, "ms", "mysqld", median(peer, milliseconds), median(relay, milliseconds)}, 1000)
	}
}

func (b *bench) restartMySQL(size int64) time.Duration {
	// A crash leaves the in-use flag set, which makes mysqld recover the file.
	const inUseOffset = 21
	server := b.newPrimary(size)
	file, err := os.OpenFile(server.BinlogPath(logName), os.O_WRONLY, 0)
	harness.Check(b, err)
	_, err = file.WriteAt([]byte{1}, inUseOffset)
	harness.Check(b, errors.Join(err, file.Sync(), file.Close()))

	elapsed := b.timeToServe(server.Start, server.Repl())
	server.Kill()
	harness.Check(b, os.RemoveAll(server.DataDir))
	return elapsed
}

// restartRelay kills the relay at full speed, just before the end of the file.
func (b *bench) restartRelay(primary *harness.MySQL, size int64) time.Duration {
	link := harness.StartProxy(b, primary.Addr())
	waitNearEnd := link.FailAfter(int(size)) // which counts packet headers too
	relay := harness.StartRelay(b, harness.RelayConfig{Upstream: link.Addr(), UpstreamKeys: harness.PlainLink})
	defer b.discard(relay)
	waitNearEnd(b)
	relay.Kill()
	elapsed := b.timeToServe(relay.Start, relay.Endpoint)
	if end := relay.LogStatus(b); end.File != logName || end.Offset < size/2 {
		b.Fatalf("the relay came back at %v, having received %d bytes", end, size)
	}
	return elapsed
}

func (b *bench) timeToServe(start func(harness.T), e harness.Endpoint) time.Duration {
	started := time.Now()
	start(b)
	_, err := e.Dump(b, harness.DumpRequest{From: e.LogStatus(b).Position}).Drain()
	harness.Check(b, err)
	return time.Since(started)
}
