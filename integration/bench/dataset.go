package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

const (
	// logName is the file that holds the sysbench log: one table's creation, then oltp_write_only.
	logName = "binlog.000001"
	// largeFactor is how many times -size the large log has. It must fit one file of at most 1 GiB.
	largeFactor = 4
	minSize     = 20e6
	maxSize     = 250e6
)

// sysbenchLog returns a cached binlog file from which every size is cut.
func (b *bench) sysbenchLog() string {
	return b.cachedLog("sysbench", largeFactor*maxSize, 1)
}

// namedLog returns a cached binlog file of at least the plain size that has column names.
func (b *bench) namedLog() string {
	return b.cachedLog("sysbench-named", maxSize, 1, "--binlog-row-metadata=FULL")
}

func (b *bench) cachedLog(name string, size int64, tables int, options ...string) string {
	return filepath.Join(harness.Cached(b, fmt.Sprintf("%s-%dMB", name, size/1e6), func(dir string) {
		b.Logf("writing %s of binlog with sysbench; this takes minutes, once", humanize.Bytes(uint64(size)))
		primary := harness.StartMySQL(b, harness.MySQL84,
			append(options, "--innodb-buffer-pool-size=256M", "--innodb-redo-log-capacity=512M", "--innodb-flush-log-at-trx-commit=0")...)
		count := fmt.Sprint("--tables=", tables)
		primary.PrepareSysbench(b, count)
		load := harness.Background(b, primary.Sysbench(b, count, "--threads=4", "--time=0", "run"))
		for primary.LogStatus(b).Before(harness.Position{File: logName, Offset: size}) {
			if !load.Running() {
				b.Fatalf("sysbench ended early:\n%s", load.Log())
			}
			time.Sleep(200 * time.Millisecond)
		}
		load.Kill()
		primary.Stop(b)
		b.copyTransactions(primary.BinlogPath(logName), filepath.Join(dir, logName), size)
	}), logName)
}

// copyTransactions copies a binlog file up to the first commit at or past size.
func (b *bench) copyTransactions(from, to string, size int64) {
	in, err := os.Open(from)
	harness.Check(b, err)
	defer in.Close()
	r := bufio.NewReaderSize(in, 1<<20)
	end := int64(0)
	for skip, done := len(replication.BinLogFileHeader), false; !done; {
		_, err := r.Discard(skip)
		harness.Check(b, err)
		header, err := r.Peek(harness.EventHeaderSize)
		harness.Check(b, err)
		event := harness.Event(header)
		skip, end = event.Size(), event.LogPos()
		done = end >= size && event.Type() == replication.XID_EVENT
	}
	b.writeFile(to, io.NewSectionReader(in, 0, end))
}

func (b *bench) writeFile(path string, content io.Reader) {
	out, err := os.Create(path)
	harness.Check(b, err)
	_, err = io.Copy(out, content)
	harness.Check(b, err)
	harness.Check(b, out.Close())
}

// newPrimary prepares a server whose log is size bytes of sysbench's. It has none of the tables.
func (b *bench) newPrimary(size int64) *harness.MySQL { return b.primaryOf(b.sysbenchLog(), size) }

// primaryOf is newPrimary for any cached log.
func (b *bench) primaryOf(log string, size int64) *harness.MySQL {
	primary := harness.NewMySQL(b, harness.MySQL84)
	b.copyTransactions(log, primary.BinlogPath(logName), size)
	harness.Check(b, os.WriteFile(primary.BinlogPath("binlog.index"), []byte("./"+logName+"\n"), 0o600))
	return primary
}

// primary starts newPrimary's server.
func (b *bench) primary(size int64) *harness.MySQL {
	primary := b.newPrimary(size)
	primary.Start(b)
	return primary
}

// relay starts a relay and waits until it holds all of primary's log.
func (b *bench) relay(primary *harness.MySQL) *harness.Relay {
	relay := harness.StartRelay(b, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: harness.PlainLink})
	relay.WaitStored(b, primary)
	return relay
}

// discard ends a relay and frees its disk space before the group ends.
func (b *bench) discard(relay *harness.Relay) {
	relay.Kill()
	harness.Check(b, os.RemoveAll(relay.DataDir))
}
