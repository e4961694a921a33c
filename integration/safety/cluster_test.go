package safety

import (
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// cluster is a primary, a read-only standby that follows it directly, and a
// relay behind one address that can move. Both servers name their files alike.
type cluster struct {
	primary, standby *harness.MySQL
	address          *harness.Proxy
	relay            *harness.Relay
}

func startPair(t *testing.T, mode harness.Mode, options ...string) (primary, standby *harness.MySQL) {
	t.Helper()
	primary = harness.StartMySQL(t, harness.MySQL84, options...)
	standby = harness.StartMySQL(t, harness.MySQL84, append(options, "--read-only")...)
	standby.Follow(t, primary.Repl(), mode)
	primary.CreateLedger(t)
	primary.Commit(t, 3)
	standby.WaitApplied(t, primary)
	return primary, standby
}

func startCluster(t *testing.T, mode harness.Mode, options ...string) cluster {
	t.Helper()
	primary, standby := startPair(t, mode, options...)
	address := harness.StartProxy(t, primary.Addr())
	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: address.Addr(), UpstreamKeys: harness.PlainLink})
	relay.WaitStored(t, primary)
	return cluster{primary, standby, address, relay}
}

// failOver kills the primary, promotes the standby as it stands, and moves the address.
func (c cluster) failOver(t *testing.T) {
	t.Helper()
	c.primary.Kill()
	harness.Promote(t, c.standby)
	c.address.Redirect(c.standby.Addr())
}

// startReaders starts a replica of the relay for each mode.
func startReaders(t *testing.T, relay *harness.Relay) (readers []*harness.MySQL) {
	t.Helper()
	for _, mode := range harness.Modes {
		reader := harness.StartMySQL(t, harness.MySQL84)
		reader.Follow(t, relay.Endpoint, mode)
		readers = append(readers, reader)
	}
	return readers
}

// requireFollows requires that the relay comes to hold all of primary's
// transactions, and each reader its rows.
func requireFollows(t *testing.T, relay *harness.Relay, primary *harness.MySQL, readers ...*harness.MySQL) {
	t.Helper()
	end := primary.LogStatus(t)
	harness.Eventually(t, func() error { return relay.At(end) })
	for _, reader := range readers {
		reader.WaitGTIDs(t, end.GTIDs)
		harness.EqualTables(t, primary, reader)
	}
}
