package mirror

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestFirstStart(t *testing.T) {
	t.Parallel()
	primary := harness.StartMySQL(t, harness.MySQL84)
	primary.CreateLedger(t)
	gtidsBefore := map[string]string{}
	for range 3 {
		primary.Commit(t, 2)
		name := primary.Rotate(t)
		gtidsBefore[name] = primary.LogStatus(t).GTIDs
	}
	primary.Commit(t, 2)
	primary.Purge(t, "binlog.000002")

	for start, oldest := range map[string]string{"earliest": "binlog.000002", "binlog.000003": "binlog.000003", "latest": "binlog.000004"} {
		t.Run(start, func(t *testing.T) {
			c := chain{primary: primary, relay: harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: `start = "` + start + `"`})}
			c.requireEqual(t)
			if got := c.relay.BinaryLogs(t); got[0] != oldest {
				t.Errorf("the relay has %v, want it to start at %s", got, oldest)
			}
			if got := c.relay.Value(t, "SELECT @@global.gtid_purged"); got != gtidsBefore[oldest] {
				t.Errorf("gtid_purged = %s, want %s", got, gtidsBefore[oldest])
			}
			c.requireSameDump(t, harness.DumpRequest{Mode: harness.ByGTID, GTIDs: gtidsBefore[oldest]})
		})
	}

	t.Run("a purged file", func(t *testing.T) {
		relay := harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr(), UpstreamKeys: `start = "binlog.000001"`})
		relay.WaitLog(t, "binlog.000001")
		if names := relay.BinaryLogs(t); len(names) > 0 {
			t.Errorf("the relay started elsewhere: %v", names)
		}
	})

	t.Run("flags alone", func(t *testing.T) {
		relay := harness.NewRelay(t, harness.RelayConfig{})
		cmd := harness.RelayCommand(t, "serve", "--upstream", primary.Addr(), "--user", harness.ReplUser, "--listen", relay.Addr(), "--http", "")
		cmd.Dir, cmd.Env = filepath.Dir(relay.DataDir), append(cmd.Env, "RELAY_UPSTREAM_PASSWORD="+harness.ReplPassword)
		relay.StartCommand(t, cmd)
		harness.EqualFiles(t, primary, relay)
		relay.Stop(t)
	})

	t.Run("data folder", func(t *testing.T) {
		relay := harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr()})
		relay.WaitStored(t, primary)
		harness.Check(t, fs.WalkDir(os.DirFS(relay.DataDir), ".", func(path string, entry fs.DirEntry, err error) error {
			harness.Check(t, err)
			if info, err := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has mode %v", path, info.Mode())
			}
			return nil
		}))

		rival := harness.NewRelay(t, relay.Config)
		rival.DataDir = relay.DataDir
		rival.WriteConfig(t)
		if r := harness.Execute(t, rival.Command(t, "serve")); r.ExitCode == 0 || !strings.Contains(r.Stderr, relay.DataDir) {
			t.Errorf("a second relay on the same folder: %+v", r)
		}
		harness.EqualFiles(t, primary, relay)
	})
}

func TestTaggedGTIDs(t *testing.T) {
	t.Parallel()
	c := startChain(t, harness.MySQL84)
	replicas := c.replicas(t)
	var sets []string
	for _, tag := range []string{":batch", "", ":a_b", ":batch"} {
		c.primary.Exec(t, "SET gtid_next = 'AUTOMATIC"+tag+"'", harness.Entry(10), harness.Entry(10))
		sets = append(sets, c.primary.LogStatus(t).GTIDs)
		if tag == "" {
			c.primary.Rotate(t) // into Previous_gtids
		}
	}
	c.requireEqual(t, replicas...)
	if !slices.ContainsFunc(harness.ReadEvents(t, c.relay.Files(t)[1]), func(e harness.Event) bool { return e.Type() == 42 }) {
		t.Fatal("the log has no tagged GTID event")
	}

	// Both the relay's recovery and the replicas' new requests now meet tags.
	c.relay.Kill()
	c.primary.Exec(t, "SET gtid_next = 'AUTOMATIC:late'", harness.Entry(10))
	c.relay.Start(t)
	c.requireEqual(t, replicas...)
	for _, set := range sets {
		c.requireSameDump(t, harness.DumpRequest{Mode: harness.ByGTID, GTIDs: set})
	}
}
