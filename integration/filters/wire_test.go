package filters

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

// counted is an event, and the position that a replica would ask for after it.
type counted struct {
	harness.Event
	after harness.Position
}

// readCounting reads a whole dump as a replica counts it, leaving out what only moves the count.
func readCounting(t *testing.T, e harness.Endpoint, request harness.DumpRequest) (events []counted, stops []harness.Position) {
	t.Helper()
	stream := e.Dump(t, request)
	defer stream.Close()
	all, err := stream.All()
	harness.Check(t, err)
	var at harness.Position
	for i, e := range all {
		switch body := e.Body(); {
		case i == 0 && e.Type() == replication.ROTATE_EVENT && request.From.File != "":
			at = request.From
		case e.Type() == replication.ROTATE_EVENT:
			at = harness.Position{File: string(body[8 : len(body)-4]), Offset: int64(binary.LittleEndian.Uint64(body))}
		case e.LogPos() != 0:
			at.Offset += int64(len(e))
			events = append(events, counted{e, at})
		}
		stops = append(stops, at)
	}
	return events, stops
}

// requireWellFormed checks each checksum, and each transaction's stated length.
func requireWellFormed(t *testing.T, events []counted) {
	t.Helper()
	var left int64
	for _, e := range events {
		end := len(e.Event) - 4
		if crc32.ChecksumIEEE(e.Event[:end]) != binary.LittleEndian.Uint32(e.Event[end:]) {
			t.Fatalf("%v has a wrong checksum", e)
		}
		var opening replication.GtidTaggedLogEvent
		switch e.Type() {
		case replication.FORMAT_DESCRIPTION_EVENT, replication.PREVIOUS_GTIDS_EVENT:
			continue
		case replication.GTID_EVENT:
			harness.Check(t, opening.GTIDEvent.Decode(e.Event[harness.EventHeaderSize:end]))
		case replication.GTID_TAGGED_LOG_EVENT:
			harness.Check(t, opening.Decode(e.Event[harness.EventHeaderSize:end]))
		}
		if opening.TransactionLength != 0 && left != 0 {
			t.Fatalf("the transaction before %v is %d bytes short of its length", e, left)
		}
		left += int64(opening.TransactionLength) - int64(len(e.Event))
	}
}

func TestFilteredStreamOnTheWire(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.StartMySQL(t, harness.MySQL84), map[string]string{"u": cutRules})
	s.primary.Script(t, cutScript(s.primary))
	s.relay.WaitStored(t, s.primary)

	byGTID, _ := readCounting(t, s.as("u"), harness.DumpRequest{Mode: harness.ByGTID})
	requireWellFormed(t, byGTID)
	text := harness.Output(t, s.as("u").Client(t, harness.MySQL84, "mysqlbinlog", "-R", "-v", "--verify-binlog-checksum", "--to-last-log", "binlog.000001"))
	if !strings.Contains(text, "INSERT INTO `"+longName+"`.`t`") || strings.Contains(text, secret) {
		t.Errorf("mysqlbinlog printed:\n%s", text)
	}

	for id, setup := range [][]string{nil, {"SET @mariadb_slave_capability = 4"}} {
		request := harness.DumpRequest{ServerID: uint32(100 + id), Setup: setup, From: harness.Position{File: "binlog.000001", Offset: 4}}
		whole, stops := readCounting(t, s.as("u"), request)
		requireWellFormed(t, whole)
		for _, e := range whole {
			if e.LogPos() != e.after.Offset {
				t.Fatalf("%v ends at %v by the count", e, e.after)
			}
		}
		// From wherever a reader may stand, the rest is the same bytes.
		previous := len(whole)
		for _, request.From = range slices.Compact(stops) {
			rest, _ := readCounting(t, s.as("u"), request)
			same := func(a, b counted) bool { return bytes.Equal(a.Event, b.Event) }
			if len(rest) > previous || len(rest) < previous-1 || !slices.EqualFunc(rest, whole[len(whole)-len(rest):], same) {
				t.Fatalf("from %v come %d events, after %d from the position before", request.From, len(rest), previous)
			}
			previous = len(rest)
		}
	}

	// A stranger may start at a BEGIN, as some clients do, but not further in.
	whole, _ := readCounting(t, s.as("u"), harness.DumpRequest{From: harness.Position{File: "binlog.000001", Offset: 4}})
	i := slices.IndexFunc(whole, func(e counted) bool { return e.Type() == replication.TABLE_MAP_EVENT })
	readCounting(t, s.as("u"), harness.DumpRequest{From: whole[i-2].after})
	for _, from := range []harness.Position{whole[i].after, {File: "binlog.000001~999", Offset: 4}, {File: fmt.Sprint("binlog.000002~", s.primary.LogStatus(t).Offset), Offset: 4}} {
		if _, err := s.as("u").Dump(t, harness.DumpRequest{From: from}).All(); harness.ErrorCode(err) != 1236 || strings.Contains(err.Error(), "cannot read") {
			t.Errorf("from %v: %v", from, err)
		}
	}
}

// The file of a LOAD DATA names no table, so it cannot be judged apart from its statement.
func TestGTIDDumpCannotStartInsideATransaction(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.StartMySQL(t, harness.MySQL84, "--local-infile"), map[string]string{"u": "ignore_db = ['audit']"})
	file := filepath.Join(t.TempDir(), "rows")
	harness.Check(t, os.WriteFile(file, bytes.Repeat([]byte(secret+"\n"), 50_000), 0o600))
	harness.Output(t, s.primary.Client(t, harness.MySQL84, "mysql", "--local-infile", "-e",
		"CREATE DATABASE audit; CREATE TABLE audit.t (v TEXT); SET binlog_format = STATEMENT; LOAD DATA LOCAL INFILE '"+file+"' INTO TABLE audit.t"))
	s.relay.WaitStored(t, s.primary)
	stored, _ := readCounting(t, s.as("all"), harness.DumpRequest{From: harness.Position{File: "binlog.000001", Offset: 4}})
	i := slices.IndexFunc(stored, func(e counted) bool { return e.Type() == replication.APPEND_BLOCK_EVENT })
	sent, err := s.as("u").Dump(t, harness.DumpRequest{Mode: harness.ByGTID, From: stored[i-1].after}).All()
	leaked := slices.ContainsFunc(sent, func(e harness.Event) bool { return bytes.Contains(e, []byte(secret)) })
	if leaked || harness.ErrorCode(err) != 1236 || !strings.Contains(err.Error(), "inside a transaction") {
		t.Errorf("the file was sent: %t; the dump ended with %v", leaked, err)
	}
}

func TestCaseFollowsThePrimary(t *testing.T) {
	t.Parallel()
	const rules = "do_db = ['STORE']\nignore_table = ['Store.Hidden']\nrewrite_db = ['SHOP->store']"
	const folding = "--lower-case-table-names=1" // only 5.7 takes it after its first start
	s := newSite(t, harness.StartMySQL(t, harness.MySQL57, folding), map[string]string{"u": rules})
	s.primary.Exec(t, "CREATE DATABASE Shop", "CREATE TABLE sHop.T (v TEXT)", "CREATE TABLE SHOP.HIDDEN (v TEXT COMMENT 'SECRET')",
		"INSERT shop.t VALUES ('kept')", "INSERT shop.hiDDen VALUES ('SECRET')")
	replica := harness.StartMySQL(t, harness.MySQL57, folding)
	link := s.follow(t, replica, "u", harness.ByGTID)
	replica.WaitApplied(t, s.primary)
	harness.Check(t, harness.Contents{{Database: "store", Table: "t"}: {`["kept"]`}}.Diff(replica.Contents(t)))
	requireUnsent(t, link, secret)
}
