package tree

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/integration/harness"
)

type addressed interface{ Addr() string }

// below starts a relay that follows one of the sources.
func below(t *testing.T, sources ...addressed) *harness.Relay {
	t.Helper()
	var addresses []string
	for _, source := range sources {
		addresses = append(addresses, source.Addr())
	}
	return harness.StartRelay(t, harness.RelayConfig{Upstream: strings.Join(addresses, ","), UpstreamKeys: harness.PlainLink})
}

func startPrimary(t *testing.T) *harness.MySQL {
	t.Helper()
	primary := harness.StartMySQL(t, harness.MySQL84)
	primary.CreateLedger(t)
	return primary
}

func startReplica(t *testing.T, source harness.Endpoint, mode harness.Mode) *harness.MySQL {
	t.Helper()
	replica := harness.StartMySQL(t, harness.MySQL84)
	replica.Follow(t, source, mode)
	return replica
}

// generation is the part of log.json that relays of one log agree on.
type generation struct {
	Source    string `json:"source_uuid"`
	Series    string `json:"series"`
	Inherited string `json:"inherited"`
	Repeats   string `json:"repeats"`
}

func generations(t *testing.T, relay *harness.Relay) []generation {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(relay.DataDir, "log.json"))
	harness.Check(t, err)
	var manifest struct{ Generations []generation }
	harness.Check(t, json.Unmarshal(data, &manifest))
	return manifest.Generations
}

// requireMirrors requires that each relay has primary's files and GTIDs, in n generations.
func requireMirrors(t *testing.T, primary *harness.MySQL, n int, relays ...*harness.Relay) {
	t.Helper()
	end := primary.LogStatus(t)
	for i, relay := range relays {
		harness.Eventually(t, func() error { return relay.At(end) })
		if got := generations(t, relay); len(got) != n {
			t.Fatalf("relay %d has the generations %+v, want %d", i, got, n)
		}
		if n == 1 {
			harness.EqualFiles(t, primary, relay)
		}
	}
}

func requireReplicas(t *testing.T, primary *harness.MySQL, replicas ...*harness.MySQL) {
	t.Helper()
	for _, replica := range replicas {
		replica.WaitGTIDs(t, primary.LogStatus(t).GTIDs)
		harness.EqualTables(t, primary, replica)
	}
}

// waitFollowing waits until relay reads from source.
func waitFollowing(t *testing.T, relay *harness.Relay, source addressed) {
	t.Helper()
	harness.WaitTrue(t, "the relay to follow "+source.Addr(), func() bool {
		status := relay.Query(t, "SHOW REPLICA STATUS").Record(0)
		return status["Replica_IO_Running"] == "Yes" && harness.Host+":"+status["Source_Port"] == source.Addr()
	})
}

func TestEachRelayKilledInTurn(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	primary.Exec(t, "SET GLOBAL max_binlog_size = 32768")
	left, right := below(t, primary), below(t, primary)
	lowerLeft, lowerRight := below(t, left, right), below(t, right, left)
	relays := []*harness.Relay{left, right, lowerLeft, lowerRight}
	// One replica has the lower pair behind a single address.
	address := harness.StartProxy(t, lowerLeft.Addr())
	replicas := []*harness.MySQL{
		startReplica(t, lowerLeft.Endpoint, harness.ByGTID),
		startReplica(t, lowerRight.Endpoint, harness.ByPosition),
		startReplica(t, address.Via(lowerLeft.Endpoint), harness.ByPosition),
	}

	writers := primary.StartWriters(t, 4, 10*time.Millisecond)
	for _, victim := range relays {
		writers.WaitMore(t, 100)
		victim.Kill()
		survivor := lowerLeft
		if victim == lowerLeft {
			survivor = lowerRight
		}
		address.Redirect(survivor.Addr())
		writers.WaitMore(t, 100)
		replicas[2].WaitGTIDs(t, primary.LogStatus(t).GTIDs) // while the victim is down
		victim.Start(t)
	}
	t.Logf("%d commits in %d files", len(writers.Stop()), len(primary.BinaryLogs(t)))

	requireMirrors(t, primary, 1, relays...)
	requireReplicas(t, primary, replicas...)
	harness.RequireEachOnce(t, lowerRight, primary.LogStatus(t).GTIDs, harness.Modes...)
}

func TestChainThroughFailover(t *testing.T) {
	t.Parallel()
	old := startPrimary(t)
	old.Commit(t, 5)
	// The standby is seeded as from a backup, so its log lacks the first transactions.
	standby := harness.StartMySQL(t, harness.MySQL84, "--read-only")
	standby.Script(t, "SET sql_log_bin = 0;\n"+harness.Output(t, old.Client(t, old.Version, "mysqldump", "--set-gtid-purged=ON", "--databases", "ledger")))
	standby.Follow(t, old.Repl(), harness.ByGTID)

	top := below(t, old, standby)
	middle := below(t, top)
	bottom, asleep := below(t, middle), below(t, top)
	replicas := []*harness.MySQL{startReplica(t, bottom.Endpoint, harness.ByGTID), startReplica(t, bottom.Endpoint, harness.ByPosition)}
	requireMirrors(t, old, 1, top, middle, bottom, asleep)
	asleep.Kill()
	old.Rotate(t)
	old.Commit(t, 20)
	standby.WaitApplied(t, old)
	requireReplicas(t, old, replicas...)
	// Now middle last saw the old primary in top's variables, and has had no event since.
	middle.Kill()
	middle.Start(t)
	waitFollowing(t, middle, top)

	old.Kill()
	harness.Promote(t, standby)
	standby.Commit(t, 20)
	requireMirrors(t, standby, 2, top)
	standby.Rotate(t)
	standby.Commit(t, 5)
	asleep.Start(t)
	fresh := below(t, bottom)

	lower := []*harness.Relay{middle, bottom, asleep, fresh}
	requireMirrors(t, standby, 2, lower...)
	requireReplicas(t, standby, replicas...)
	for i, relay := range lower {
		if got, want := generations(t, relay), generations(t, top); !reflect.DeepEqual(got, want) {
			t.Errorf("relay %d has the generations\n%+v, the top one\n%+v", i, got, want)
		}
		if got, want := relay.Query(t, "SHOW BINARY LOGS").Rows, top.Query(t, "SHOW BINARY LOGS").Rows; !reflect.DeepEqual(got, want) {
			t.Errorf("relay %d has the files %v, the top one %v", i, got, want)
		}
		harness.RequireEachOnce(t, relay, standby.LogStatus(t).GTIDs, harness.Modes...)
	}
}

func TestMovesAmongUpstreams(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	slowLink, otherLink := harness.StartProxy(t, primary.Addr()), harness.StartProxy(t, primary.Addr())
	slow, other := below(t, slowLink), below(t, otherLink)
	requireMirrors(t, primary, 1, slow, other)
	relay := below(t, slow, other, primary)
	replica := startReplica(t, relay.Endpoint, harness.ByPosition)
	advance := func() {
		t.Helper()
		primary.Commit(t, 3)
		primary.Rotate(t)
		primary.Commit(t, 3)
		requireMirrors(t, primary, 1, relay)
	}
	advance()
	waitFollowing(t, relay, slow)

	// It leaves a relay that is cut off from its source, and then goes on to the primary.
	slowLink.Redirect("")
	advance()
	waitFollowing(t, relay, other)
	other.Kill()
	advance()
	waitFollowing(t, relay, primary)

	// It passes over one that is connected but behind.
	slowLink.Redirect(primary.Addr())
	other.Start(t)
	requireMirrors(t, primary, 1, slow, other)
	slowLink.Stall()
	advance()
	relay.Kill()
	other.WaitStored(t, primary)
	relay.Start(t)
	waitFollowing(t, relay, other)
	if log := relay.Log(); strings.Contains(log, "silent") {
		t.Errorf("it waited for the relay that is behind:\n%s", log)
	}
	slowLink.Resume()
	advance()
	requireReplicas(t, primary, replica)
}

// A relay and its replica are ahead of the relay above, which must make them wait and refuse neither.
func TestAheadOfUpstream(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	link := harness.StartProxy(t, primary.Addr())
	upper := below(t, link)
	lower := below(t, upper)
	requireMirrors(t, primary, 1, upper, lower)
	link.Redirect("")
	primary.Rotate(t)
	primary.Commit(t, 3)

	address := harness.StartProxy(t, primary.Addr())
	ahead := below(t, address)
	replica := startReplica(t, primary.Repl(), harness.ByPosition)
	requireMirrors(t, primary, 1, ahead)
	replica.WaitApplied(t, primary)
	address.Redirect(upper.Addr())
	replica.MoveTo(t, lower.Port)
	for _, relay := range []*harness.Relay{upper, lower} {
		harness.WaitTrue(t, "a reader that waits", func() bool {
			return strings.Contains(harness.Output(t, relay.Command(t, "status")), "ahead of the relay")
		})
	}

	// A relay that only looks is left without an answer, which it could take for "no such position".
	look := harness.DumpRequest{From: primary.LogStatus(t).Position, Setup: []string{"SET @relay_mirror = 'any'"}}
	if _, err := upper.Dump(t, look).Drain(); err == nil || harness.ErrorCode(err) == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG {
		t.Fatalf("a look ahead of the relay: %v", err)
	}

	link.Redirect(primary.Addr())
	primary.Commit(t, 3)
	requireMirrors(t, primary, 1, upper, lower, ahead)
	requireReplicas(t, primary, replica)

	// What the primary does not have is refused, however far down.
	end := primary.LogStatus(t)
	end.Offset += 1000
	harness.RequireRefusal(t, lower.Dump(t, harness.DumpRequest{From: end.Position, Follow: true}), "position > file size")
	unissued := primary.Value(t, "SELECT @@server_uuid") + ":1-1000"
	harness.RequireRefusal(t, lower.Dump(t, harness.DumpRequest{Mode: harness.ByGTID, GTIDs: unissued, Follow: true}), "more GTIDs")
}

func TestLoops(t *testing.T) {
	t.Parallel()
	const loop = "replication loop"
	waitNoticed := func(t *testing.T, relays ...*harness.Relay) {
		t.Helper()
		harness.WaitTrue(t, "the loop to be noticed", func() (noticed bool) {
			for _, relay := range relays {
				noticed = noticed || strings.Contains(relay.Query(t, "SHOW REPLICA STATUS").Record(0)["Last_IO_Error"], loop)
			}
			return noticed
		})
	}

	t.Run("of empty relays", func(t *testing.T) {
		t.Parallel()
		self := harness.NewRelay(t, harness.RelayConfig{})
		self.Config.Upstream = self.Addr()
		self.Start(t)
		a := harness.NewRelay(t, harness.RelayConfig{})
		b := below(t, a)
		a.Config.Upstream = b.Addr()
		a.Start(t)
		waitNoticed(t, self)
		waitNoticed(t, a, b)
	})

	t.Run("closed later, and opened again", func(t *testing.T) {
		t.Parallel()
		primary := startPrimary(t)
		address := harness.StartProxy(t, primary.Addr())
		a := below(t, address)
		b := below(t, a)
		c := below(t, b)
		requireMirrors(t, primary, 1, a, b, c)
		address.Redirect(c.Addr())
		waitNoticed(t, a, b, c)
		primary.Commit(t, 3)
		address.Redirect(primary.Addr())
		requireMirrors(t, primary, 1, a, b, c)
	})

	t.Run("a pair that name each other", func(t *testing.T) {
		t.Parallel()
		primary := startPrimary(t)
		linkA, linkB := harness.StartProxy(t, primary.Addr()), harness.StartProxy(t, primary.Addr())
		a := harness.NewRelay(t, harness.RelayConfig{UpstreamKeys: harness.PlainLink})
		b := below(t, linkB, a)
		a.Config.Upstream = linkA.Addr() + "," + b.Addr()
		a.Start(t)
		requireMirrors(t, primary, 1, a, b)

		linkA.Redirect("")
		primary.Commit(t, 3)
		requireMirrors(t, primary, 1, a, b) // a through b
		linkB.Redirect("")
		primary.Commit(t, 3)
		harness.WaitTrue(t, "neither to claim a source", func() bool {
			return a.Value(t, "SELECT @@relay_following")+b.Value(t, "SELECT @@relay_following") == "OFFOFF"
		})
		linkA.Redirect(primary.Addr())
		requireMirrors(t, primary, 1, a, b) // b through a
	})
}

func TestFilteredUpstreamIsRefused(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	upper := harness.NewRelay(t, harness.RelayConfig{Upstream: primary.Addr(), Tables: `
[users.whole]
password = "pw"
[users.part]
password = "pw"
filter = "none"
[filters.none]
ignore_db = ["ledger"]
`})
	upper.Endpoint = upper.As("whole", "pw")
	upper.Start(t)
	lower := harness.StartRelay(t, harness.RelayConfig{Upstream: upper.Addr(), User: "part", Password: "pw"})
	lower.WaitLog(t, "byte for byte", "has a filter")
	if files := lower.Files(t); len(files) > 0 {
		t.Fatalf("it has stored %v", files)
	}
	if r := harness.Execute(t, lower.Command(t, "check")); r.ExitCode != 1 || !strings.Contains(r.Stdout, "has a filter") {
		t.Errorf("relay check: %+v", r)
	}

	// A filter that comes later stops it as clearly, and starts no generation.
	lower.Kill()
	lower.Config.User, lower.User = "whole", "whole"
	lower.Start(t)
	requireMirrors(t, primary, 1, lower)
	stored := primary.LogStatus(t)
	lower.Kill()
	primary.Commit(t, 3)
	lower.Config.User, lower.User = "part", "part"
	lower.Start(t)
	harness.WaitTrue(t, "the refusal", func() bool {
		return strings.Contains(lower.Query(t, "SHOW REPLICA STATUS").Record(0)["Last_IO_Error"], "has a filter")
	})
	harness.Check(t, lower.At(stored))
}
