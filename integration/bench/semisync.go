package main

import (
	"regexp"
	"strconv"

	"github.com/mysql-relay/relay/integration/harness"
)

var commitRate = regexp.MustCompile(`transactions: +\d+ +\(([\d.]+) per sec`)

// semiSync runs sysbench on a durable primary whose only replica is the relay,
// or a MySQL receiver that syncs its relay log and applies nothing.
func semiSync(b *bench) {
	plugin := harness.NewSemiSync
	durable := []string{"--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1", "--innodb-flush-method=fsync",
		"--innodb-buffer-pool-size=256M", "--innodb-redo-log-capacity=512M"}
	primary := harness.StartMySQL(b, harness.MySQL84, append(durable, plugin.SourceOptions()...)...)
	commits := func() float64 {
		report := harness.Output(b, primary.Sysbench(b, "--threads=16", "--time=4", "run"))
		match := commitRate.FindStringSubmatch(report)
		if match == nil {
			b.Fatalf("no commit rate in:\n%s", report)
		}
		rate, err := strconv.ParseFloat(match[1], 64)
		harness.Check(b, err)
		return rate
	}
	acknowledged := func() float64 {
		plugin.WaitClients(b, primary, 1)
		rate := commits()
		if plugin.Status(b, primary, "status") != "ON" || plugin.Status(b, primary, "no_tx") != "0" {
			b.Fatalf("the primary committed without semi-sync")
		}
		return rate
	}
	// hangUp waits for the primary to drop a replica that has gone, which it notices when it writes.
	hangUp := func() {
		plugin.Enable(b, primary, false)
		for plugin.Status(b, primary, "clients") != "0" {
			primary.Exec(b, "FLUSH BINARY LOGS")
		}
		primary.Exec(b, "FLUSH BINARY LOGS")
		plugin.Enable(b, primary, true)
	}

	plugin.Enable(b, primary, false)
	primary.PrepareSysbench(b)
	var unacknowledged []float64
	for range b.runs {
		unacknowledged = append(unacknowledged, commits())
	}
	hangUp()

	replica := harness.StartMySQL(b, harness.MySQL84, append(plugin.ReplicaOptions(), "--sync-relay-log=1")...)
	peer, relay := alternate(b, func() float64 {
		replica.FollowFrom(b, primary.Repl(), primary.LogStatus(b).Position)
		replica.Exec(b, "STOP REPLICA SQL_THREAD")
		defer hangUp()
		defer replica.StopReplica(b)
		return acknowledged()
	}, func() float64 {
		relay := harness.StartRelay(b, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: harness.PlainLink + "semi_sync = true\nstart = \"latest\""})
		defer hangUp()
		defer b.discard(relay)
		return acknowledged()
	})
	const path, unit = "Semi-sync, 16 writers", "commits/s"
	b.higher(comparison{path, unit, "replica, sync_relay_log=1", median(peer, itself), median(relay, itself)}, 3)
	b.context(comparison{path, unit, "no semi-sync", median(unacknowledged, itself), median(relay, itself)})
}
