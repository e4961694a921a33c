package mirror

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

// chain is a primary with a ledger, and a relay that follows it over a link that can be broken.
type chain struct {
	primary *harness.MySQL
	link    *harness.Proxy
	relay   *harness.Relay
}

func startChain(t *testing.T, v harness.Version, options ...string) chain {
	t.Helper()
	primary := harness.StartMySQL(t, v, options...)
	primary.CreateLedger(t)
	link := harness.StartProxy(t, primary.Addr())
	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: link.Addr(), UpstreamKeys: harness.PlainLink})
	relay.WaitStored(t, primary)
	return chain{primary, link, relay}
}

// replica starts a server of the primary's version that follows the relay.
func (c chain) replica(t *testing.T, mode harness.Mode, options ...string) *harness.MySQL {
	t.Helper()
	replica := harness.StartMySQL(t, c.primary.Version, options...)
	replica.Follow(t, c.relay.Endpoint, mode)
	return replica
}

// replicas starts one replica for each mode.
func (c chain) replicas(t *testing.T) []*harness.MySQL {
	t.Helper()
	return []*harness.MySQL{c.replica(t, harness.ByPosition), c.replica(t, harness.ByGTID)}
}

// requireEqual requires that the relay has the primary's files and GTIDs, and the replicas its rows.
func (c chain) requireEqual(t *testing.T, replicas ...*harness.MySQL) {
	t.Helper()
	harness.EqualFiles(t, c.primary, c.relay)
	harness.Check(t, c.relay.At(c.primary.LogStatus(t)))
	for _, replica := range replicas {
		replica.WaitApplied(t, c.primary)
		harness.EqualTables(t, c.primary, replica)
	}
}

// requireSameDump requires that the relay answers request with the primary's very events.
// How many heartbeats stand for skipped transactions varies with the version, so they are left out.
func (c chain) requireSameDump(t *testing.T, request harness.DumpRequest) {
	t.Helper()
	dump := func(e harness.Endpoint) []harness.Event {
		events, err := e.Dump(t, request).All()
		harness.Check(t, err)
		for i, e := range events {
			if e.Type() == replication.ROTATE_EVENT && e.LogPos() == 0 {
				events[i] = anonymous(e)
			}
		}
		return slices.DeleteFunc(events, func(e harness.Event) bool {
			return e.Type() == replication.HEARTBEAT_EVENT || e.Type() == replication.HEARTBEAT_LOG_EVENT_V2
		})
	}
	want, got := dump(c.primary.Repl()), dump(c.relay.Endpoint)
	for i := range min(len(want), len(got)) {
		if !bytes.Equal(got[i], want[i]) {
			t.Fatalf("%+v: event %d is\n%v %.150x, the primary's is\n%v %.150x", request, i, got[i], []byte(got[i]), want[i], []byte(want[i]))
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%+v: %d events, the primary sends %d", request, len(got), len(want))
	}
}

// anonymous takes the sender's own server id out of an artificial event, and out of its checksum if that is right.
func anonymous(e harness.Event) harness.Event {
	covered := e.WithoutChecksum()
	if crc32.ChecksumIEEE(covered) == binary.LittleEndian.Uint32(e[len(covered):]) {
		clear(e[len(covered):])
	}
	clear(e[5:9])
	return e
}

// eventsAfter returns the events that the primary has logged in from's file since from.
func (c chain) eventsAfter(t *testing.T, from harness.Position) []harness.Event {
	t.Helper()
	return slices.DeleteFunc(harness.ReadEvents(t, c.primary.BinlogPath(from.File)), func(e harness.Event) bool { return e.LogPos() <= from.Offset })
}

// wireSize is the length of events as packets of a dump.
func wireSize(events []harness.Event) (size int) {
	for _, e := range events {
		size += 5 + len(e)
	}
	return size
}
