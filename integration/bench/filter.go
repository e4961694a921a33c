package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/mysql-relay/relay/integration/harness"
)

const (
	// mixedSize is that of a log in which nearly every transaction writes to several of four tables.
	mixedSize = 100e6
	// appliedSize is how much of it a replica is timed on.
	appliedSize     = 20e6
	filteredReaders = 8
	filterPassword  = "bench-s3cret"
)

// A filterCase is a filter, for the user of the same name.
type filterCase struct{ user, title, rules string }

var (
	oneTable    = filterCase{"one", "1 table of 4", `do_table = ["sbtest.sbtest1"]`}
	threeTables = filterCase{"three", "3 tables of 4", `ignore_table = ["sbtest.sbtest1"]`}
	longerName  = filterCase{"renamed", "renamed", `rewrite_db = ["sbtest->sbtest_copy"]`}
	halfTheRows = filterCase{"rows", "half the rows", `rows = [{ table = "sbtest.%", where = "k % 2 = 0" }]`}
	twoMasks    = filterCase{"masks", "a hash and a constant", `mask_key = "bench"
masks = [{ table = "sbtest.%", column = "c", with = "hash" }, { table = "sbtest.%", column = "pad", value = "x" }]`}
)

func (b *bench) mixedLog() string { return b.cachedLog("sysbench-mixed", mixedSize, 4) }

// filteringRelay starts a primary with the log, and a relay with the filters and a user "all".
func (b *bench) filteringRelay(log string, size int64, cases ...filterCase) (*harness.MySQL, *harness.Relay) {
	primary := b.primaryOf(log, size)
	primary.Start(b)
	relay := b.filtering(primary, cases...)
	relay.WaitStored(b, primary)
	return primary, relay
}

func (b *bench) filtering(primary *harness.MySQL, cases ...filterCase) *harness.Relay {
	var tables strings.Builder
	fmt.Fprintf(&tables, "[users.all]\npassword = %q\n", filterPassword)
	for _, c := range cases {
		fmt.Fprintf(&tables, "[users.%s]\npassword = %q\nfilter = %[1]q\n[filters.%[1]s]\n%[3]s\n", c.user, filterPassword, c.rules)
	}
	relay := harness.NewRelay(b, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: harness.PlainLink, Tables: tables.String()})
	relay.Endpoint = relay.As("all", filterPassword)
	relay.Start(b)
	return relay
}

func filteredCatchUp(b *bench) {
	b.compareFiltered("Filtered", b.mixedLog(), min(b.size, mixedSize), 1, oneTable, threeTables, longerName)
}

func masks(b *bench) {
	b.compareFiltered("Rows and masks", b.namedLog(), min(b.size, mixedSize), 3, halfTheRows, twoMasks)
}

// compareFiltered sets the relay's cost for each byte of the source beside
// mysqld's for sending all of it, which it may exceed by a factor.
func (b *bench) compareFiltered(path, log string, size int64, factor float64, cases ...filterCase) {
	primary, relay := b.filteringRelay(log, size, cases...)
	for _, c := range cases {
		for _, mode := range harness.Modes {
			peers, relays := alternate(b,
				func() cost { return b.readAll(primary.Process, primary.Repl(), filteredReaders, 1, mode) },
				func() cost {
					return b.readAll(relay.Process, relay.As(c.user, filterPassword), filteredReaders, 1, mode)
				})
			source := peers[0].bytes
			perSourceGB := func(c cost) float64 { return cost{bytes: source, cpu: c.cpu}.cpuPerGB() }
			title := fmt.Sprintf("%s, %s, by %s", path, c.title, mode)
			peer := median(peers, perSourceGB)
			b.atMost(comparison{title, "CPU s/GB", "mysqld, unfiltered", peer, median(relays, perSourceGB)}, factor*peer)
			b.context(comparison{title, "MB sent", "mysqld, unfiltered", float64(source) / filteredReaders / 1e6, float64(relays[0].bytes) / filteredReaders / 1e6})
		}
	}
}

// filteredApply times a replica behind the relay, and one with the same rule of its own.
func filteredApply(b *bench) {
	primary, relay := b.filteringRelay(b.mixedLog(), appliedSize, oneTable)
	replica := harness.StartMySQL(b, harness.MySQL84)
	apply := func(source harness.Endpoint, mode harness.Mode, ownRule string) func() float64 {
		return func() float64 {
			replica.Wipe(b)
			replica.Exec(b, "CHANGE REPLICATION FILTER REPLICATE_DO_TABLE = ("+ownRule+")")
			started := time.Now()
			replica.Follow(b, source, mode)
			replica.WaitApplied(b, primary)
			return time.Since(started).Seconds()
		}
	}
	for _, mode := range harness.Modes {
		peers, relays := alternate(b, apply(primary.Repl(), mode, "sbtest.sbtest1"), apply(relay.As(oneTable.user, filterPassword), mode, ""))
		title := fmt.Sprintf("Replica applies 20 MB, %s, by %s", oneTable.title, mode)
		b.context(comparison{title, "s", "its own filter", median(peers, itself), median(relays, itself)})
	}
}
