package mirror

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestCrowds(t *testing.T) {
	t.Parallel()
	for _, v := range []harness.Version{harness.MySQL57, harness.MySQL84} {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			c := startChain(t, v)
			t.Run("catching up", c.testSharedCatchUp)
			t.Run("live", c.testLiveCrowd)
		})
	}
}

func (c chain) commitEntries(t *testing.T, n, size int) {
	t.Helper()
	statements := make([]string, n)
	for i := range statements {
		statements[i] = harness.Entry(size)
	}
	c.primary.Exec(t, statements...)
}

// Readers that catch up together share framed packets, whatever their own numbering.
func (c chain) testSharedCatchUp(t *testing.T) {
	c.commitEntries(t, 150, 30_000)
	c.primary.Rotate(t)
	c.commitEntries(t, 150, 30_000)
	c.requireEqual(t)

	// This reader keeps the shared packets there, numbered from a place where no other starts.
	first := c.primary.BinaryLogs(t)[0]
	elsewhere := harness.DumpRequest{From: harness.Position{File: first, Offset: harness.ReadEvents(t, c.primary.BinlogPath(first))[20].LogPos()}}
	var done atomic.Bool
	var pacer sync.WaitGroup
	defer pacer.Wait()
	defer done.Store(true)
	c.requireSameDump(t, elsewhere)
	c.requireSameDump(t, elsewhere)
	pacer.Go(func() {
		for ; !done.Load(); time.Sleep(200 * time.Millisecond) {
			if stream, err := c.relay.TryDump(elsewhere); err == nil {
				_, _ = stream.Drain() // its events are checked below
				stream.Close()
			}
		}
	})

	uuid, _, _ := strings.Cut(c.primary.LogStatus(t).GTIDs, ":")
	for _, request := range []harness.DumpRequest{elsewhere, {}, {Mode: harness.ByGTID}, {Mode: harness.ByGTID, GTIDs: uuid + ":1-3:70:200-210"}} {
		c.requireSameDump(t, request)
	}
	for _, mode := range []harness.Mode{harness.ByPosition, harness.ByGTID} {
		replica := c.replica(t, mode, "--performance-schema=ON")
		c.requireEqual(t, replica)
		if replica.Value(t, "SELECT count_received_heartbeats FROM performance_schema.replication_connection_status") == "0" {
			t.Error("no heartbeats brought the replica in step, so it shared nothing")
		}
	}
}

// Readers at the end of the log are served in turn. Those that stop reading
// must hold up nobody, and lose nothing.
func (c chain) testLiveCrowd(t *testing.T) {
	const commits, size = 400, 30_000 // more than a socket's buffers take
	from := c.primary.LogStatus(t).Position
	var prompt, stalled []*harness.Stream
	for _, e := range []harness.Endpoint{c.relay.Endpoint, c.relay.WithTLS()} {
		for _, group := range []*[]*harness.Stream{&prompt, &prompt, &stalled} {
			stream := e.Dump(t, harness.DumpRequest{From: from, Follow: true})
			stream.Until(t, replication.FORMAT_DESCRIPTION_EVENT)
			*group = append(*group, stream)
		}
	}
	got := map[*harness.Stream][]harness.Event{}
	readCommit := func(stream *harness.Stream) {
		for last := false; !last; {
			e, err := stream.Next()
			harness.Check(t, err)
			got[stream], last = append(got[stream], slices.Clone(e)), e.Type() == replication.XID_EVENT
		}
	}
	session := c.primary.Connect(t)
	for range commits {
		session.Exec(t, harness.Entry(size))
		for _, stream := range prompt {
			readCommit(stream)
		}
	}
	for _, stream := range stalled {
		for range commits {
			readCommit(stream)
		}
	}
	want := c.eventsAfter(t, from)
	for _, events := range got {
		if !slices.EqualFunc(events, want, func(a, b harness.Event) bool { return bytes.Equal(a, b) }) {
			t.Fatalf("%d events differ from the primary's %d", len(events), len(want))
		}
	}
}
