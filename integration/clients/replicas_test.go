package clients

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestCompression(t *testing.T) {
	t.Parallel()
	compression(t, harness.MySQL84)
}

// passed counts the bytes that a link has carried to its clients.
func passed(link *harness.Proxy) (n int) {
	for _, traffic := range link.Traffic() {
		n += len(traffic.ToClient)
	}
	return n
}

// compression has both links compressed, with acknowledgements on the upper one.
func compression(t *testing.T, version harness.Version) {
	semiSync := harness.NewSemiSync
	if version == harness.MySQL57 {
		semiSync = harness.OldSemiSync
	}
	primary := harness.StartMySQL(t, version, append(semiSync.SourceOptions(), "--max-allowed-packet=256M")...)
	replica := harness.StartMySQL(t, version)
	for _, algorithm := range []string{"zlib", "zstd"} {
		t.Run(algorithm, func(t *testing.T) {
			// 5.7 cannot do both: it gets one run with acknowledgements, and one with compression.
			acks := version != harness.MySQL57 || algorithm == "zlib"
			plainAbove := version == harness.MySQL57 && acks
			semiSync.Enable(t, primary, false)
			primary.Wipe(t)
			replica.Wipe(t)
			above := harness.StartProxy(t, primary.Addr())
			above.Record()
			relay := harness.StartRelay(t, harness.RelayConfig{
				Upstream: above.Addr(), UpstreamKeys: harness.PlainLink + fmt.Sprintf("semi_sync = %t\ncompression = %q", acks, algorithm),
			})
			below := harness.StartProxy(t, relay.Addr())
			below.Record()
			if version == harness.MySQL57 { // it knows only zlib, to which the relay falls back
				replica.Exec(t, "SET GLOBAL slave_compressed_protocol = ON")
				replica.Follow(t, below.Via(relay.Endpoint), harness.ByGTID)
			} else {
				replica.Follow(t, below.Via(relay.Endpoint), harness.ByGTID, "SOURCE_COMPRESSION_ALGORITHMS = '"+algorithm+"'")
			}
			if semiSync.Enable(t, primary, acks); acks {
				semiSync.WaitClients(t, primary, 1)
			}

			const large = 17 << 20
			primary.Exec(t, "CREATE DATABASE a", "CREATE TABLE a.t (v LONGBLOB)", fmt.Sprintf("INSERT INTO a.t VALUES (REPEAT('ab', %d))", large/2),
				"INSERT INTO a.t VALUES (RANDOM_BYTES(1024))", "FLUSH LOGS")
			primary.Exec(t, strings.Split(strings.Repeat("INSERT INTO a.t VALUES (UUID());", 50)+"DO 1", ";")...)
			replica.WaitApplied(t, primary)
			harness.EqualTables(t, primary, replica)
			harness.EqualFiles(t, primary, relay)
			if passed(above) > large/4 != plainAbove || passed(below) > large/4 {
				t.Errorf("%d and %d bytes passed, so a link is not compressed", passed(above), passed(below))
			}
			if unacknowledged := semiSync.Status(t, primary, "no_tx"); unacknowledged != "0" || below.Connections() != 1 {
				t.Errorf("%s commits were not acknowledged; the replica connected %d times", unacknowledged, below.Connections())
			}
		})
	}
}

func TestReplicaThatComesBeforeThePrimary(t *testing.T) {
	t.Parallel()
	comeEarly(t, harness.MySQL84, false)
}

func comeEarly(t *testing.T, version harness.Version, tls bool) {
	primary, replica := harness.StartMySQL(t, version), harness.StartMySQL(t, version)
	primary.Exec(t, "CREATE DATABASE a", "CREATE TABLE a.t (v LONGTEXT)", "INSERT INTO a.t VALUES (REPEAT('a', 1e6))")
	link := harness.StartProxy(t, "")
	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: link.Addr()})
	source := relay.Endpoint
	source.TLS = tls
	replica.Follow(t, source, harness.ByGTID)
	harness.Eventually(t, func() error {
		if got := fmt.Sprint(relay.Query(t, "SHOW PROCESSLIST").Rows); !strings.Contains(got, "binlog_checksum") {
			return fmt.Errorf("the replica is not waiting yet: %s", got)
		}
		return nil
	})
	link.Redirect(primary.Addr())
	replica.WaitApplied(t, primary)
	harness.EqualTables(t, primary, replica)
}
