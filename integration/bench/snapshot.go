package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mysql-relay/relay/integration/harness"
)

// A database is one of those that are dumped. Its count is in proportion to -size.
type database struct {
	name    string
	counted string // what count counts
	count   int64  // at the default size
	// fill returns the statements that make its tables. In them, n is a table of the numbers up to count.
	fill func(count int64) []string
	// rules are those of a second filter, beside the one that keeps the database as it is.
	rules string
}

var databases = []database{
	{"sbtest", "sysbench rows", 300_000, func(int64) []string {
		return []string{
			"CREATE TABLE sbtest1 (id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL)",
			"INSERT INTO sbtest1 SELECT i, CRC32(i) % 500000, LEFT(SHA2(i, 512), 119), LEFT(SHA2(i, 256), 59) FROM n",
		}
	}, halfTheRows.rules + "\n" + twoMasks.rules},
	{"orders", "rows with dates and JSON", 100_000, func(int64) []string {
		return []string{
			"CREATE TABLE t (id BIGINT PRIMARY KEY, at DATETIME(6), total DECIMAL(12,2), state ENUM('open', 'paid'), note TEXT, details JSON)",
			"INSERT INTO t SELECT i, '2024-02-29' + INTERVAL CRC32(i) MICROSECOND, CRC32(i) / 1000, 1 + i % 2, CONCAT('Zoë''s order ', i), " +
				"JSON_OBJECT('id', i, 'tags', JSON_ARRAY('new', MD5(i)), 'size', JSON_OBJECT('weight', i / 4e0, 'fragile', i % 2 = 0)) FROM n",
		}
	}, ""},
	{"wide", "rows of 500 columns", 5000, func(int64) []string {
		columns := make([]string, 500)
		for i := range columns {
			columns[i] = fmt.Sprintf("c%d %s DEFAULT %[1]d", i, []string{"INT", "DECIMAL(8,2)", "VARCHAR(8)", "DOUBLE"}[i%4])
		}
		return []string{"CREATE TABLE t (" + strings.Join(columns, ", ") + ")", "INSERT INTO t (c0) SELECT i FROM n"}
	}, ""},
	{"many", "small tables", 200, func(count int64) (statements []string) {
		for i := range count {
			statements = append(statements, fmt.Sprintf("CREATE TABLE t%d (id INT PRIMARY KEY, v TEXT) SELECT i id, MD5(i) v FROM n LIMIT 10", i))
		}
		return statements
	}, ""},
}

func (d database) countAt(size int64) int64 { return d.count * size / maxSize }

// snapshots sets relay snapshot beside mysqldump, with their output thrown away.
func snapshots(b *bench) {
	primary := harness.NewMySQL(b, harness.MySQL84, "--innodb-buffer-pool-size=512M")
	harness.Check(b, os.RemoveAll(primary.DataDir))
	harness.Check(b, os.CopyFS(primary.DataDir, os.DirFS(b.filledDataDir())))
	primary.Start(b)
	for _, d := range databases {
		filters := fmt.Sprintf("[filters.plain]\ndo_db = [%q]\n[filters.masked]\ndo_db = [%[1]q]\n%s", d.name, d.rules)
		relay := harness.NewRelay(b, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: harness.PlainLink, Tables: filters})
		relay.WriteConfig(b)
		mysqldump := func() *exec.Cmd {
			return primary.Repl().Client(b, harness.MySQL84, "mysqldump", "--single-transaction", "--routines", "--events", "--databases", d.name)
		}
		title := fmt.Sprintf("Snapshot, %s %s", humanize.Comma(d.countAt(b.size)), d.counted)
		b.compareDumps(title, primary, mysqldump, func() *exec.Cmd { return relay.Command(b, "snapshot", "--filter", "plain") })
		if d.rules != "" {
			b.compareDumps(title+", half of them, masked", primary, mysqldump, func() *exec.Cmd { return relay.Command(b, "snapshot", "--filter", "masked") })
		}
	}
}

func (b *bench) compareDumps(title string, primary *harness.MySQL, peer, relay func() *exec.Cmd) {
	if !b.paths.MatchString(title) {
		return
	}
	type dump struct{ wall, cpu, primaryCPU time.Duration }
	measure := func(command func() *exec.Cmd) func() dump {
		return func() dump {
			cmd, started, before := command(), time.Now(), b.cpuTime(primary.Process)
			harness.Check(b, cmd.Run())
			return dump{time.Since(started), usedCPU(cmd.ProcessState), b.cpuTime(primary.Process) - before}
		}
	}
	// These runs also fill the primary's caches.
	memory := comparison{title, "peak MiB", "mysqldump", b.peakWhilePrinting(peer()), b.peakWhilePrinting(relay())}
	peers, relays := alternate(b, measure(peer), measure(relay))
	compare := func(unit string, of func(dump) time.Duration) comparison {
		figure := func(d dump) float64 { return milliseconds(of(d)) }
		return comparison{title, unit, "mysqldump", median(peers, figure), median(relays, figure)}
	}
	b.beside(compare("ms", func(d dump) time.Duration { return d.wall }))
	b.context(compare("CPU ms", func(d dump) time.Duration { return d.cpu }))
	b.context(compare("mysqld's CPU ms", func(d dump) time.Duration { return d.primaryCPU }))
	b.context(memory)
}

// filledDataDir returns the cached data folder of a server that has the databases.
func (b *bench) filledDataDir() string {
	return harness.Cached(b, fmt.Sprintf("databases-%dMB", b.size/1e6), func(dir string) {
		primary := harness.StartMySQL(b, harness.MySQL84, "--innodb-buffer-pool-size=512M")
		session := primary.Connect(b)
		session.Exec(b, "SET NAMES utf8mb4, sql_log_bin = 0, cte_max_recursion_depth = 1e9 DIV 1", "GRANT ALL ON *.* TO "+harness.ReplUser)
		for _, d := range databases {
			count := d.countAt(b.size)
			session.Exec(b, "CREATE DATABASE "+d.name, "USE "+d.name,
				fmt.Sprintf("CREATE TEMPORARY TABLE n WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < %d) SELECT i FROM r", count))
			session.Exec(b, d.fill(count)...)
		}
		primary.Stop(b)
		harness.Check(b, os.CopyFS(dir, os.DirFS(primary.DataDir)))
	})
}
