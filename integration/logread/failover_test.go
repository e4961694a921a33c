package logread

import (
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// The new primary's first file has the same name, and the old transactions again.
func TestReadingAcrossAChangeOfPrimary(t *testing.T) {
	primary := server(t, harness.MySQL84)
	standby := harness.StartMySQL(t, harness.MySQL84, "--read-only", "--binlog-row-metadata=FULL")
	standby.Follow(t, primary.Repl(), harness.ByGTID)
	primary.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.t (id INT)", "INSERT INTO d.t VALUES (1)", "INSERT INTO d.t VALUES (2)")
	address := harness.StartProxy(t, primary.Addr())
	r := harness.StartRelay(t, harness.RelayConfig{Upstream: address.Addr()})
	r.WaitStored(t, primary)
	follower := harness.Background(t, r.Command(t, "events", "--follow"))
	follower.WaitLog(t, "INSERT id=2")

	standby.WaitApplied(t, primary)
	harness.Promote(t, standby)
	address.Redirect(standby.Addr())
	standby.Exec(t, "INSERT INTO d.t VALUES (3)")
	follower.WaitLog(t, "INSERT id=3")
	equal(t, "rows followed", strings.Count(follower.Log(), "INSERT id="), 3)

	all := events(t, "--config", r.ConfigPath)
	equal(t, "rows", inserted(all), "1 2 3")
	refused(t, []string{"events", "--config", r.ConfigPath, "--start-position", "binlog.000001:4"}, "could be any of")
	apply(t, standby, relay(t, "sql", "--undo", "--config", r.ConfigPath, "--exclude-gtids", primary.Value(t, "SELECT @@server_uuid")+":1-2"))
	equal(t, "rows after undo", standby.Value(t, "SELECT COUNT(*) FROM d.t"), "0")
}
