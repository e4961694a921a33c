package filters

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// Live readers share the packets that one of them has made. Each must still
// get just what it would get alone, later.
func TestLiveReadersGetWhatTheyWouldGetAlone(t *testing.T) {
	t.Parallel()
	const elsewhere = "eeeeeeee-0000-4000-8000-000000000000:1"
	primary := harness.StartMySQL(t, harness.MySQL84, "--binlog-row-metadata=FULL")
	primary.Exec(t, "CREATE DATABASE shop", "CREATE DATABASE hr", "CREATE TABLE shop.t (n INT, v MEDIUMTEXT)", "CREATE TABLE hr.t (n INT, v MEDIUMTEXT)")
	s := newSite(t, primary, map[string]string{
		"shop":    `do_db = ["shop"]`,
		"hr":      `do_db = ["hr"]`,
		"renamed": `rewrite_db = ["shop->a_much_longer_name_than_a_begin_has_room_for_and_then_some"]`,
		"swollen": fmt.Sprintf(`masks = [{ table = "shop.t", column = "v", value = %q }]`, strings.Repeat("m", 2000)),
	})
	s.relay.WaitStored(t, primary)
	start := primary.LogStatus(t)

	type reader struct {
		harness.Endpoint
		request harness.DumpRequest
		live    *harness.Stream
	}
	var readers []reader
	for _, user := range []string{"all", "shop", "hr", "renamed", "swollen"} {
		for _, request := range []harness.DumpRequest{
			{From: start.Position},
			{}, // its packets have other numbers
			{Mode: harness.ByGTID, GTIDs: start.GTIDs + "," + elsewhere},
			{Mode: harness.ByGTID, GTIDs: start.GTIDs},
			{Mode: harness.ByGTID},
			{Mode: harness.ByGTID, GTIDs: elsewhere},
		} {
			for _, e := range []harness.Endpoint{s.as(user), s.as(user).WithTLS()} {
				following := request
				following.Follow = true
				readers = append(readers, reader{e, request, e.Dump(t, following)})
			}
		}
	}
	// This takes a sync for each reader, which the first commit must not have to wait for.
	harness.WaitTrue(t, "each filtered reader to be recorded", func() bool {
		marks, _ := os.ReadDir(filepath.Join(s.relay.DataDir, "filtered"))
		return len(marks) >= len(readers)*4/5
	})
	if info, err := os.Stat(filepath.Join(s.relay.DataDir, "filtered")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder of marks is not its owner's alone: %v, %v", info, err)
	}

	writer := primary.Connect(t)
	both := []string{"INSERT INTO shop.t VALUES (1, 'a')", "INSERT INTO hr.t VALUES (2, 'b')"}
	for _, statements := range [][]string{
		both,
		slices.Concat([]string{"BEGIN"}, both, []string{"COMMIT"}),
		{"SET gtid_next = '" + elsewhere + "'", both[0], "SET gtid_next = AUTOMATIC", both[1]},
		{"XA START 'x'", both[1], "XA END 'x'", "XA PREPARE 'x'"},
		{"XA COMMIT 'x'"},
		{"INSERT INTO shop.t SELECT 3, '' FROM information_schema.collations"},
		{"INSERT INTO hr.t VALUES (4, REPEAT('large', 30000))"},
		{"SET binlog_transaction_compression = ON", both[0], both[1], "SET binlog_transaction_compression = OFF"},
		{"CREATE TABLE hr.u (n INT)", "FLUSH BINARY LOGS"},
		slices.Repeat(both, 300),
	} {
		writer.Exec(t, statements...)
		s.relay.WaitStored(t, primary)
	}

	for _, r := range readers {
		alone, err := r.Dump(t, r.request).All()
		harness.Check(t, err)
		for i, want := range alone {
			got, err := r.live.Next()
			harness.Check(t, err)
			if !bytes.Equal(got, want) {
				t.Fatalf("%s, %+v: event %d was %v live, and %v later", r.User, r.request, i, got, want)
			}
		}
	}
}
