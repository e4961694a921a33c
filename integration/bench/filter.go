package main

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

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

// own returns the same rules for another user, who then shares no work with the first.
func (c filterCase) own(reader int) filterCase {
	c.user = fmt.Sprint(c.user, reader)
	return c
}

// manyFilters gives each reader a filter of its own, with a hundred rules that match nothing.
func manyFilters(b *bench) {
	var cases []filterCase
	for i := range catchUpReaders {
		var idle strings.Builder
		for j := range 100 {
			fmt.Fprintf(&idle, `"tenant%d.log%d%%", `, i, j)
		}
		rules := fmt.Sprintf("ignore_table = [\"sbtest.sbtest%d\"]\nwild_ignore_table = [%s]", 1+i%4, &idle)
		cases = append(cases, filterCase{user: fmt.Sprint("own", i), rules: rules})
	}
	primary, relay := b.filteringRelay(b.mixedLog(), min(b.size, mixedSize), cases...)
	b.compareReaders(fmt.Sprintf("%d filters at once, each 3 tables of 4", len(cases)), primary, relay, 1, cases)
}

func masks(b *bench) {
	b.compareFiltered("Rows and masks", b.namedLog(), min(b.size, mixedSize), 3, halfTheRows, twoMasks)
}

func (b *bench) compareFiltered(path, log string, size int64, factor float64, cases ...filterCase) {
	var apart []filterCase
	for _, c := range cases {
		for reader := range filteredReaders {
			apart = append(apart, c.own(reader))
		}
	}
	primary, relay := b.filteringRelay(log, size, apart...)
	for readers := range slices.Chunk(apart, filteredReaders) {
		title := path + ", " + readers[0].title
		b.compareReaders(title, primary, relay, factor, slices.Repeat(readers[:1], filteredReaders))
		b.compareReaders(title+", sharing nothing", primary, relay, factor, readers)
	}
}

// compareReaders sets the relay's cost for each byte of the source beside
// mysqld's for sending all of it, which it may exceed by a factor.
func (b *bench) compareReaders(path string, primary *harness.MySQL, relay *harness.Relay, factor float64, readers []filterCase) {
	shared := readers[0] == readers[1]
	for _, mode := range harness.Modes {
		title := fmt.Sprintf("%s, by %s", path, mode)
		if !b.paths.MatchString(title) {
			continue
		}
		peers, relays := alternate(b,
			func() cost { return b.readAll(primary.Process, primary.Repl(), len(readers), 1, mode) },
			func() cost {
				if shared {
					time.Sleep(sharedFor)
				}
				return b.readFiltered(relay, readers, mode)
			})
		source := peers[0].bytes
		perSourceGB := func(c cost) float64 { return cost{bytes: source, cpu: c.cpu}.cpuPerGB() }
		eachMB := func(c cost) float64 { return float64(c.bytes) / float64(len(readers)) / 1e6 }
		peer := median(peers, perSourceGB)
		b.atMost(comparison{title, "CPU s/GB", "mysqld, unfiltered", peer, median(relays, perSourceGB)}, factor*peer)
		if shared { // the bytes are the same either way
			b.context(comparison{title, "MB sent", "mysqld, unfiltered", eachMB(peers[0]), eachMB(relays[0])})
		}
	}
}

// readFiltered has the users of some filters fetch the whole log, all at once.
func (b *bench) readFiltered(relay *harness.Relay, readers []filterCase, mode harness.Mode) cost {
	var (
		bytes atomic.Int64
		group errgroup.Group
	)
	cpu := b.cpuTime(relay.Process)
	for _, c := range readers {
		group.Go(func() error {
			n, err := readLog(relay.As(c.user, filterPassword), harness.DumpRequest{Mode: mode})
			bytes.Add(n)
			return err
		})
	}
	harness.Check(b, group.Wait())
	return cost{bytes: bytes.Load(), cpu: b.cpuTime(relay.Process) - cpu}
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
