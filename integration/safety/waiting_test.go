package safety

import (
	"bytes"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

const quickHeartbeats = "SOURCE_HEARTBEAT_PERIOD = 0.05"

// waitHeartbeats waits until the replica has taken three more.
func waitHeartbeats(t *testing.T, replica *harness.MySQL) {
	t.Helper()
	count := func() int {
		n, err := strconv.Atoi(replica.Value(t, "SELECT COUNT_RECEIVED_HEARTBEATS FROM performance_schema.replication_connection_status"))
		harness.Check(t, err)
		return n
	}
	want := count() + 3
	replica.WaitReplica(t, func(harness.ReplicaStatus) error {
		if n := count(); n < want {
			return fmt.Errorf("has had %d heartbeats, not %d", n, want)
		}
		return nil
	})
}

// cutAfter lets traffic pass up to the first mark and four bytes more, and none from then on.
func cutAfter(link *harness.Proxy, mark []byte) {
	cut := false
	link.SetTamper(func(_ int, _ int64, chunk []byte) int {
		if cut {
			return 0
		}
		if at := bytes.Index(chunk, mark); at >= 0 {
			cut = true
			return at + len(mark) + 4
		}
		return len(chunk)
	})
}

// TestOutageAfterRotate leaves the relay with a Rotate and without the file that it names.
func TestOutageAfterRotate(t *testing.T) {
	t.Parallel()
	c := startCluster(t, harness.ByGTID)
	reader := harness.StartMySQL(t, harness.MySQL84)
	reader.Follow(t, c.relay.Endpoint, harness.ByPosition, quickHeartbeats)
	requireFollows(t, c.relay, c.primary, reader)

	const next = "binlog.000002"
	cutAfter(c.address, []byte("\x04\x00\x00\x00\x00\x00\x00\x00"+next))
	c.primary.Rotate(t)
	reader.WaitPosition(t, harness.Position{File: next, Offset: 4})
	waitHeartbeats(t, reader)

	// The new primary's log then arrives in part, so the reader waits to be carried.
	c.failOver(t)
	cutAfter(c.address, []byte("CREATE DATABASE"))
	harness.WaitTrue(t, "a second generation", func() bool { return len(c.relay.Files(t)) > 1 })
	waitHeartbeats(t, reader)

	c.address.SetTamper(nil)
	c.standby.Commit(t, 3)
	requireFollows(t, c.relay, c.standby, reader)
}

// TestReplicaWaitsPastItsRetries has replicas that would give up after two silent seconds.
func TestReplicaWaitsPastItsRetries(t *testing.T) {
	t.Parallel()
	primary := harness.StartMySQL(t, harness.MySQL57)
	primary.CreateLedger(t)
	link := harness.StartProxy(t, primary.Addr())
	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: link.Addr()})
	relay.WaitStored(t, primary)
	link.Redirect("")
	primary.Commit(t, 3)

	var replicas []*harness.MySQL
	for version, mode := range map[harness.Version]harness.Mode{harness.MySQL57: harness.ByPosition, harness.MySQL84: harness.ByGTID} {
		replica := harness.StartMySQL(t, version)
		replica.Follow(t, primary.Repl(), mode, quickHeartbeats)
		replica.WaitApplied(t, primary)
		replica.StopReplica(t)
		replica.Exec(t, replica.Spell("SET GLOBAL replica_net_timeout = 1"))
		replica.ChangeSource(t, "SOURCE_RETRY_COUNT = 1", quickHeartbeats)
		replica.MoveTo(t, relay.Port)
		replicas = append(replicas, replica)
	}
	time.Sleep(4 * time.Second) // the outage

	link.Redirect(primary.Addr())
	primary.Commit(t, 3)
	requireFollows(t, relay, primary, replicas...)
}

// TestReaderAheadOfCommit has a GTID that the primary has given out and does not yet count as executed.
func TestReaderAheadOfCommit(t *testing.T) {
	t.Parallel()
	primary := harness.StartMySQL(t, harness.MySQL84)
	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr()})
	relay.WaitStored(t, primary)
	id := primary.Value(t, "SELECT @@server_uuid") + ":1"
	session := primary.Connect(t)
	session.Exec(t, "SET gtid_next = '"+id+"'", "BEGIN")
	stream := relay.Dump(t, harness.DumpRequest{Mode: harness.ByGTID, GTIDs: id, Follow: true})
	time.Sleep(time.Second) // in which the relay asks the primary
	session.Exec(t, "COMMIT")
	stream.Until(t, replication.ROTATE_EVENT)
}

// TestGTIDsAddedOnBothSides is what loading one dump into the primary and its replica does.
func TestGTIDsAddedOnBothSides(t *testing.T) {
	t.Parallel()
	primary, replica := startPair(t, harness.ByGTID)
	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr()})
	replica.MoveTo(t, relay.Port)
	primary.Commit(t, 1)
	requireFollows(t, relay, primary, replica)
	for _, server := range []*harness.MySQL{replica, primary} {
		server.Exec(t, "SET GLOBAL gtid_purged = '+aaaaaaaa-0000-0000-0000-000000000001:1-5'")
	}
	relay.WaitLog(t, "never logged")
	primary.Rotate(t)
	primary.Commit(t, 1)
	requireFollows(t, relay, primary, replica)
}
