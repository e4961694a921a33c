package mirror

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestReaders(t *testing.T) {
	t.Parallel()
	for _, v := range []harness.Version{harness.MySQL57, harness.MySQL84} {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			c := startChain(t, v)
			c.primary.RunWorkload(t)
			c.primary.Rotate(t)
			c.primary.Commit(t, 3)
			c.requireEqual(t)
			t.Run("mysqlbinlog", c.testMysqlbinlog)
			t.Run("mysqlbinlog raw", c.testRawBackup)
			t.Run("BinlogSyncer", c.testSyncer)
			t.Run("starting points", c.testStartingPoints)
			t.Run("heartbeat", c.testIdleHeartbeat)
			t.Run("rotation", c.testRotationAtEnd)
		})
	}
}

// incidental matches what may differ in mysqlbinlog's output: the names that it
// makes up for LOAD DATA, and the sender's own server id in an artificial Rotate.
var incidental = regexp.MustCompile(`SQL_LOAD_MB-[0-9a-f-]+|server id \d+ +end_log_pos 0 (CRC32 \w+)?`)

func (c chain) testMysqlbinlog(t *testing.T) {
	v, first := c.primary.Version, c.primary.BinaryLogs(t)[0]
	common := []string{"--verify-binlog-checksum", "-vv", "--local-load=" + t.TempDir()}
	same := func(what string, want, got *exec.Cmd) {
		lines := func(cmd *exec.Cmd) []string {
			text := harness.Output(t, cmd)
			if !strings.Contains(text, "### INSERT INTO `shop`") {
				t.Fatalf("%s: no rows in the output", what)
			}
			return append(strings.Split(incidental.ReplaceAllString(text, ""), "\n"), "the end")
		}
		wanted := lines(want)
		for i, line := range lines(got) {
			if line != wanted[i] {
				t.Fatalf("%s: line %d is %q, but %q from the primary", what, i+1, line, wanted[i])
			}
		}
	}
	local := func(path string) *exec.Cmd {
		return exec.Command(v.Program(t, "mysqlbinlog"), append([]string{"--no-defaults", path}, common...)...)
	}
	same("stored file", local(c.primary.BinlogPath(first)), local(c.relay.Files(t)[0]))

	byGTID := "--read-from-remote-source=BINLOG-DUMP-GTIDS"
	if v == harness.MySQL57 {
		byGTID = "--read-from-remote-master=BINLOG-DUMP-GTIDS"
	}
	for _, args := range [][]string{
		{"--read-from-remote-server", first},
		{"--read-from-remote-server", "--to-last-log", first},
		{byGTID, "--to-last-log", "--exclude-gtids=" + c.primary.Value(t, "SELECT @@server_uuid") + ":1-40", first},
	} {
		args = append(args, common...)
		same(fmt.Sprint(args), c.primary.Repl().Client(t, v, "mysqlbinlog", args...), c.relay.Client(t, v, "mysqlbinlog", args...))
	}
}

func (c chain) testRawBackup(t *testing.T) {
	dir := t.TempDir()
	backup := harness.Background(t, c.relay.Client(t, c.primary.Version, "mysqlbinlog",
		"--read-from-remote-server", "--raw", "--stop-never", "--result-file="+dir+"/", c.primary.BinaryLogs(t)[0]))
	c.primary.Commit(t, 3)
	c.primary.Rotate(t)
	names := c.primary.BinaryLogs(t)
	for _, name := range names[:len(names)-1] {
		want, err := os.ReadFile(c.primary.BinlogPath(name))
		harness.Check(t, err)
		harness.Eventually(t, func() error {
			if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !bytes.Equal(got, want) {
				return fmt.Errorf("%s differs from the primary's; mysqlbinlog says %q", name, backup.Log())
			}
			return nil
		})
	}
	if !backup.Running() {
		t.Errorf("mysqlbinlog has ended: %s", backup.Log())
	}
}

func (c chain) testSyncer(t *testing.T) {
	for _, mode := range harness.Modes {
		c.relay.WaitStored(t, c.primary)
		from := c.primary.LogStatus(t)
		c.primary.Exec(t, "INSERT INTO "+harness.LedgerTable+" VALUES (-1, 'stored')")
		syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
			ServerID: 77, Host: harness.Host, Port: uint16(c.relay.Port), User: c.relay.User, Password: c.relay.Password,
			VerifyChecksum: true, HeartbeatPeriod: time.Second, DisableRetrySync: true, Logger: slog.New(slog.DiscardHandler),
		})
		set, err := mysql.ParseMysqlGTIDSet(from.GTIDs)
		harness.Check(t, err)
		var stream *replication.BinlogStreamer
		if mode == harness.ByGTID {
			stream, err = syncer.StartSyncGTID(set)
		} else {
			stream, err = syncer.StartSync(mysql.Position{Name: from.File, Pos: uint32(from.Offset)})
		}
		harness.Check(t, err)
		if got := nextNote(t, stream); got != "stored" {
			t.Errorf("by %s: first row %q", mode, got)
		}
		c.primary.Rotate(t)
		c.primary.Exec(t, "INSERT INTO "+harness.LedgerTable+" VALUES (-2, 'live')")
		if got := nextNote(t, stream); got != "live" {
			t.Errorf("by %s: second row %q", mode, got)
		}
		syncer.Close()
	}
}

func nextNote(t *testing.T, stream *replication.BinlogStreamer) string {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	for {
		event, err := stream.GetEvent(ctx)
		harness.Check(t, err)
		if rows, ok := event.Event.(*replication.RowsEvent); ok {
			return fmt.Sprintf("%s", rows.Rows[0][1])
		}
	}
}

func (c chain) testStartingPoints(t *testing.T) {
	c.relay.WaitStored(t, c.primary)
	for _, name := range c.primary.BinaryLogs(t) {
		c.requireSameDump(t, harness.DumpRequest{From: harness.Position{File: name, Offset: 4}})
		events := harness.ReadEvents(t, c.primary.BinlogPath(name))
		// After the format description, inside transactions, before a Rotate and after it.
		for _, i := range []int{0, 1, len(events) / 3, len(events) / 2, len(events) - 2, len(events) - 1} {
			c.requireSameDump(t, harness.DumpRequest{From: harness.Position{File: name, Offset: events[i].LogPos()}})
		}
	}
	all := c.primary.LogStatus(t).GTIDs
	uuid, _, _ := strings.Cut(all, ":")
	const stranger = "11111111-2222-3333-4444-555555555555:1-9"
	for _, set := range []string{uuid + ":1", uuid + ":2-50", uuid + ":1-10:12-100:150", all, stranger, all + "," + stranger} {
		c.requireSameDump(t, harness.DumpRequest{Mode: harness.ByGTID, GTIDs: set})
	}
}

// testIdleHeartbeat requires the primary's very heartbeat, which carries the reader's own position.
func (c chain) testIdleHeartbeat(t *testing.T) {
	c.primary.Commit(t, 1)
	c.relay.WaitStored(t, c.primary)
	end := c.primary.LogStatus(t)
	flags := []uint16{0, harness.DumpHeartbeatV2}
	if c.primary.Version == harness.MySQL57 {
		flags = flags[:1]
	}
	for _, flag := range flags {
		request := harness.DumpRequest{From: end.Position, Follow: true, Flags: flag, Heartbeat: 20 * time.Millisecond}
		first := func(e harness.Endpoint) harness.Event {
			return e.Dump(t, request).Until(t, replication.HEARTBEAT_EVENT, replication.HEARTBEAT_LOG_EVENT_V2)
		}
		want, got := first(c.primary.Repl()), first(c.relay.Endpoint)
		if got.Type() != want.Type() || got.LogPos() != end.Offset || !bytes.Equal(got.WithoutChecksum().Body(), want.WithoutChecksum().Body()) {
			t.Errorf("flags %d: heartbeat %v %q, the primary's is %v %q", flag, got, got.Body(), want, want.Body())
		}
	}
}

func (c chain) testRotationAtEnd(t *testing.T) {
	replicas := c.replicas(t)
	c.requireEqual(t, replicas...)
	for range 3 {
		c.primary.Rotate(t)
		end := c.primary.LogStatus(t).Position
		for _, replica := range replicas {
			replica.WaitReplica(t, func(s harness.ReplicaStatus) error {
				if s.Received() != end {
					return fmt.Errorf("should be at %v", end)
				}
				return nil
			})
			replica.StopReplica(t)
			replica.StartReplica(t)
		}
	}
	c.primary.Commit(t, 2)
	c.requireEqual(t, replicas...)
}
