package harness

import (
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// Promote makes a replica a writable primary, as it stands.
func Promote(t T, server *MySQL) {
	t.Helper()
	server.Exec(t, "STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = OFF")
}

// RequireEachOnce reads the relay's whole log in each mode, and requires all of want that is not purged, and
// no GTID twice. A replica could not show a repeat: it passes over GTIDs that it has executed.
func RequireEachOnce(t T, relay *Relay, want string, modes ...Mode) {
	t.Helper()
	parse := func(text string) mysql.GTIDSet {
		set, err := mysql.ParseMysqlGTIDSet(strings.ReplaceAll(text, "\n", ""))
		Check(t, err)
		return set
	}
	purged := parse(relay.Value(t, "SELECT @@global.gtid_purged"))
	for _, mode := range modes {
		events, err := relay.Dump(t, DumpRequest{Mode: mode, GTIDs: purged.String()}).All()
		Check(t, err)
		seen := parse("")
		for _, event := range events {
			if event.Type() != replication.GTID_EVENT {
				continue
			}
			var decoded replication.GTIDEvent
			Check(t, decoded.Decode(event.WithoutChecksum().Body()))
			gtid, err := decoded.GTIDNext()
			Check(t, err)
			if seen.Contain(gtid) {
				t.Fatalf("by %s: %v came twice", mode, gtid)
			}
			Check(t, seen.Update(gtid.String()))
		}
		if !parse(strings.Trim(seen.String()+","+purged.String(), ",")).Contain(parse(want)) {
			t.Fatalf("by %s: got %v after the purged %v, want %v", mode, seen, purged, want)
		}
	}
}

// RequireRefusal requires that a dump ends in error 1236 with all of parts in its text.
func RequireRefusal(t T, stream *Stream, parts ...string) {
	t.Helper()
	_, err := stream.Drain()
	if ErrorCode(err) != mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG || !ContainsAll(fmt.Sprint(err), parts...) {
		t.Fatalf("got %v, want error 1236 that mentions %q", err, parts)
	}
}
