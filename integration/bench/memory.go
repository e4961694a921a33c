package main

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/mysql-relay/relay/integration/harness"
)

const (
	flatMiB  = 16 // growth that still counts as flat: the garbage collector's slack
	eventMiB = 64
)

// memory gives the relay's peak while it ingests a log and serves it to four
// readers, beside its own peak on a small log.
func memory(b *bench) {
	peak := func(primary *harness.MySQL) float64 {
		defer primary.Kill()
		var peaks []float64
		for range b.runs {
			relay := b.relay(primary)
			b.readAll(relay.Process, relay.Endpoint, 4, 1, harness.ByGTID)
			peaks = append(peaks, relay.PeakMiB(b))
			b.discard(relay)
		}
		return median(peaks, itself)
	}
	// blobs logs one transaction of equal rows, an event each.
	blobs := func(rows, size int64) *harness.MySQL {
		primary := harness.StartMySQL(b, harness.MySQL84)
		primary.Exec(b, "CREATE DATABASE big", "USE big", "CREATE TABLE t (v LONGBLOB) ENGINE = BLACKHOLE", "SET cte_max_recursion_depth = 1000000",
			fmt.Sprintf("INSERT INTO t WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) SELECT REPEAT('x', %d) FROM n", rows, size))
		if end := primary.LogStatus(b); end.Before(harness.Position{File: logName, Offset: rows * size}) {
			b.Fatalf("the primary logged only up to %v", end)
		}
		return primary
	}

	small, large := b.size/largeFactor, b.size*largeFactor
	base := peak(b.primary(small))
	report := func(what string, peak, allowance float64) {
		b.atMost(comparison{"Memory, " + what, "peak MiB", "relay, " + humanize.Bytes(uint64(small)) + " log", base, peak}, base+allowance)
	}
	const rowSize = 8000
	report(humanize.Bytes(uint64(large))+" log", peak(b.primary(large)), flatMiB)
	report(humanize.Bytes(uint64(large))+" transaction", peak(blobs(large/rowSize, rowSize)), flatMiB)
	report(fmt.Sprint(eventMiB, " MiB events"), peak(blobs(4, eventMiB<<20)), 2*eventMiB)
}
