package filters

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mysql-relay/relay/integration/harness"
)

// Readers that catch up together share what their filter makes of each megabyte.
func TestReadersThatCatchUpTogether(t *testing.T) {
	t.Parallel()
	primary := harness.StartMySQL(t, harness.MySQL84, "--binlog-row-metadata=FULL")
	primary.Exec(t, "CREATE DATABASE shop", "CREATE DATABASE hr", "CREATE TABLE shop.t (v MEDIUMTEXT)", "CREATE TABLE hr.t (v MEDIUMTEXT)",
		"CREATE TABLE hr._t_new (v MEDIUMTEXT)")
	s := newSite(t, primary, map[string]string{
		"shop":    `do_db = ["shop"]`,
		"hr":      `do_db = ["hr"]`,
		"longer":  fmt.Sprintf(`masks = [{ table = "shop.t", column = "v", value = %q }]`, strings.Repeat("m", 2000)),
		"native":  "mode = 'mysql'\ndo_table = ['hr.t']", // "safe" would keep the shadow table too
		"stopped": `masks = [{ table = "hr.late", column = "missing", value = "x" }]`,
	})
	// Each megabyte has transactions that the filters keep, shrink, empty and lengthen.
	megabyte := slices.Repeat([]string{
		"INSERT INTO shop.t VALUES ('short')", "INSERT INTO hr._t_new VALUES ('copy')",
		"BEGIN", "INSERT INTO shop.t VALUES (REPEAT('s', 2000))", "INSERT INTO hr.t VALUES (REPEAT('" + secret + "', 20000))", "COMMIT",
	}, 9)
	writer, xa := primary.Connect(t), primary.Connect(t)
	writeMegabytes := func(n int) { writer.Exec(t, slices.Repeat(megabyte, n)...) }
	prepare := func(table string) {
		xa.Exec(t, "XA START 'x'", "INSERT INTO "+table+" VALUES ('xa')", "XA END 'x'", "XA PREPARE 'x'")
	}
	prepare("hr.t")
	writeMegabytes(4)
	// A reader that did not see the XID used again would give its end the first one's fate.
	xa.Exec(t, "XA COMMIT 'x'")
	prepare("shop.t")
	writeMegabytes(2)
	// This is too much to keep, once it is masked.
	writer.Exec(t, "INSERT INTO shop.t SELECT '' FROM information_schema.collations, information_schema.engines LIMIT 2000")
	writeMegabytes(1)
	writer.Exec(t, "CREATE TABLE hr.late (n INT)", "INSERT INTO hr.late VALUES (1)")
	writeMegabytes(2)
	xa.Exec(t, "XA COMMIT 'x'")
	s.relay.WaitStored(t, primary)

	for _, user := range []string{"shop", "hr", "longer", "stopped"} {
		for _, mode := range harness.Modes {
			s.requireSameAsAlone(t, user, harness.DumpRequest{Mode: mode})
		}
	}

	began := time.Now()
	s.requireSameAsAlone(t, "native", harness.DumpRequest{Mode: harness.ByGTID})
	const readers = 4
	if got, most := strings.Count(s.relay.Log(), `where mode "safe" would`), readers+int(time.Since(began).Seconds()); got == 0 || got > most {
		t.Errorf("%d differences are logged; want 1 to %d: one a second for each reader", got, most)
	}

	replica := harness.StartMySQL(t, harness.MySQL84, "--performance-schema=ON")
	s.relay.Stop(t) // or the replica would find packets with its own numbers
	s.relay.Start(t)
	for _, user := range []string{"shop", "longer"} {
		for _, mode := range harness.Modes {
			stop := s.keepShared(t, user, mode)
			link := s.follow(t, replica, user, mode)
			harness.Check(t, s.outcome(t, replica))
			stop()
			if user == "shop" {
				s.requireKept(t, replica, inShop)
				requireUnsent(t, link, secret)
			} else if query := "SELECT COUNT(*) FROM shop.t"; replica.Value(t, query+" WHERE v = REPEAT('m', 2000)") != primary.Value(t, query) {
				t.Errorf("by %s, the replica lacks masked rows", mode)
			}
			if replica.Value(t, "SELECT count_received_heartbeats FROM performance_schema.replication_connection_status") == "0" {
				t.Errorf("%s, by %s: no heartbeats brought the replica in step, so it shared nothing", user, mode)
			}
		}
	}
}

// requireSameAsAlone compares the events, the end and the counts of a reader with
// TLS, which shares nothing, with those of three that follow each other closely.
func (s *site) requireSameAsAlone(t *testing.T, user string, request harness.DumpRequest) {
	t.Helper()
	read := func(e harness.Endpoint) (events []harness.Event, outcome string) {
		before := s.counts(t, user)
		events, err := e.Dump(t, request).All()
		added := s.counts(t, user)
		for name := range added {
			added[name] -= before[name]
		}
		return events, fmt.Sprint(len(events), " events, ", err, added)
	}
	want, wantOutcome := read(s.as(user).WithTLS())
	for i := range 3 {
		got, outcome := read(s.as(user))
		if outcome != wantOutcome || !slices.EqualFunc(got, want, func(a, b harness.Event) bool { return bytes.Equal(a, b) }) {
			t.Fatalf("%s, by %s: reader %d differs, with %s; alone: %s", user, request.Mode, i, outcome, wantOutcome)
		}
	}
}

// counts returns what a filter has done, once no dump is running.
func (s *site) counts(t *testing.T, filter string) map[string]int64 {
	t.Helper()
	var status struct {
		Replicas []struct{}
		Filters  map[string]map[string]int64
	}
	harness.WaitTrue(t, "the dumps to end", func() bool {
		response, err := http.Get(s.relay.URL("/status"))
		harness.Check(t, err)
		defer response.Body.Close()
		status.Replicas = nil
		harness.Check(t, json.NewDecoder(response.Body).Decode(&status))
		return len(status.Replicas) == 0
	})
	if len(status.Filters[filter]) == 0 {
		t.Fatalf("the status has no counts for %s", filter)
	}
	return status.Filters[filter]
}

// keepShared keeps a filter's shared packets there, numbered from a place where no replica starts.
func (s *site) keepShared(t *testing.T, user string, mode harness.Mode) (stop func()) {
	t.Helper()
	uuid, _, _ := strings.Cut(s.primary.LogStatus(t).GTIDs, ":")
	first := s.primary.BinaryLogs(t)[0]
	request := harness.DumpRequest{Mode: harness.ByGTID, GTIDs: uuid + ":1-2"}
	if mode == harness.ByPosition {
		request = harness.DumpRequest{From: harness.Position{File: first, Offset: harness.ReadEvents(t, s.primary.BinlogPath(first))[5].LogPos()}}
	}
	read := func() {
		if stream, err := s.as(user).TryDump(request); err == nil {
			_, _ = stream.Drain() // what the replica gets is checked
			stream.Close()
		}
	}
	read()
	read()
	var pacer sync.WaitGroup
	done := make(chan struct{})
	pacer.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(200 * time.Millisecond):
				read()
			}
		}
	})
	return func() { close(done); pacer.Wait() }
}
