package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

// seek times a reader that lacks only a file's last transaction, from its
// connecting to that transaction's arrival.
func seek(b *bench) {
	small, large := b.seekIn(b.size/largeFactor), b.seekIn(b.size*largeFactor)
	b.context(small)
	b.lower(large, 20)
}

func (b *bench) seekIn(size int64) comparison {
	primary := b.primary(size)
	relay := b.relay(primary)
	uuid, lastText, _ := strings.Cut(primary.LogStatus(b).GTIDs, ":1-")
	last, err := strconv.ParseInt(lastText, 10, 64)
	harness.Check(b, err)

	from := func(e harness.Endpoint) func() time.Duration {
		return func() time.Duration {
			started := time.Now()
			stream := e.Dump(b, harness.DumpRequest{Mode: harness.ByGTID, GTIDs: fmt.Sprintf("%s:1-%d", uuid, last-1)})
			defer stream.Close()
			commit := stream.Until(b, replication.XID_EVENT)
			elapsed := time.Since(started)
			if commit.LogPos() < size {
				b.Fatalf("got %v, want the last transaction", commit)
			}
			return elapsed
		}
	}
	peers, relays := alternate(b, from(primary.Repl()), from(relay.Endpoint))
	return comparison{"GTID seek, " + humanize.Bytes(uint64(size)) + " file", "ms", "mysqld", median(peers, milliseconds), median(relays, milliseconds)}
}
