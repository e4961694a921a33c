package archive

import (
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// writeLarge closes a file that is far larger than any buffer on its way.
func (s *site) writeLarge(t *testing.T) {
	t.Helper()
	for range 24 {
		s.primary.Exec(t, harness.Entry(1<<20))
	}
	s.primary.Rotate(t)
}

// killAfter kills the store once n more bytes have passed the link in one direction.
func (s *site) killAfter(set func(harness.Tamper), n int) (wait func(*testing.T)) {
	var killed atomic.Bool
	kill := sync.OnceFunc(func() {
		s.store.Kill()
		killed.Store(true)
	})
	set(func(_ int, _ int64, chunk []byte) int {
		if n -= len(chunk); n > 0 {
			return len(chunk)
		}
		kill()
		return 0
	})
	return func(t *testing.T) {
		t.Helper()
		harness.WaitTrue(t, "the store to be killed", killed.Load)
		set(nil)
	}
}

func TestStoreKilled(t *testing.T) {
	t.Parallel()
	s := startSite(t, harness.StartS3(t))
	relay := s.startRelay(t)
	live := harness.StartMySQL(t, harness.MySQL84)
	live.Follow(t, relay.Endpoint, harness.ByGTID)
	s.write(t, 1)
	s.leaveToArchive(t, relay)

	// In the middle of an upload. Neither max_size nor PURGE may take the file.
	wait := s.killAfter(s.link.SetRequestTamper, 12<<20)
	s.writeLarge(t)
	wait(t)
	open := s.write(t, 1)
	s.requireEqual(t, live)
	waitStatus(t, relay, func(s archiveStatus) bool { return failing(s) && s.PendingFiles == 2 })
	requireText(t, "/metrics", get(t, relay.URL("/metrics")), "relay_archive_up 0", "relay_archive_pending_files 2", "relay_archive_files 1")
	requireText(t, "the page", get(t, relay.URL("/")), "Failing for", "to upload")
	requireText(t, "relay status", harness.Output(t, relay.Command(t, "status")), "failing for", "to upload")
	requireText(t, "relay check", harness.Execute(t, relay.Command(t, "check")).Stdout, "PROBLEM  archive")
	relay.Kill()
	relay.Config.Tables += "[users.repl]\npassword = '" + harness.ReplPassword + "'\nadmin = true\n"
	relay.Start(t)
	relay.Exec(t, "PURGE BINARY LOGS TO '"+open+"'")
	if files := relay.Files(t); len(files) != 3 || len(relay.BinaryLogs(t)) != 4 {
		t.Fatalf("the disk holds %v, the log %v", files, relay.BinaryLogs(t))
	}
	s.store.Start(t)
	s.leaveToArchive(t, relay)
	waitStatus(t, relay, settled)

	// In the middle of a read. The replica must not use up its retries, and the live one never notice.
	wait = s.killAfter(s.link.SetTamper, 12<<20)
	fresh := harness.StartMySQL(t, harness.MySQL84)
	fresh.Follow(t, relay.Endpoint, harness.ByPosition, "SOURCE_RETRY_COUNT = 1")
	wait(t)
	s.primary.Commit(t, 3)
	s.requireEqual(t, live)
	waitStatus(t, relay, failing)
	s.store.Start(t)
	s.requireEqual(t, fresh)
}

func TestStoreAwayAtStart(t *testing.T) {
	t.Parallel()
	s := startSite(t, store)
	relay := s.startRelay(t)
	s.write(t, 3)
	s.leaveToArchive(t, relay)

	// A store that says nothing holds up neither a restart, nor live readers, nor a stop.
	s.link.Stall()
	relay.Kill()
	relay.Start(t)
	before := s.primary.LogStatus(t)
	s.primary.Commit(t, 3)
	relay.WaitStored(t, s.primary)
	if purged := relay.Value(t, "SELECT @@gtid_purged"); purged != "" || len(relay.BinaryLogs(t)) != 4 {
		t.Fatalf("gtid_purged is %q, the files are %v", purged, relay.BinaryLogs(t))
	}
	for _, request := range []harness.DumpRequest{{From: before.Position}, {Mode: harness.ByGTID, GTIDs: before.GTIDs}} {
		_, err := relay.Dump(t, request).Drain()
		harness.Check(t, err)
	}
	connections := s.link.Connections()
	relay.Dump(t, harness.DumpRequest{})
	harness.WaitTrue(t, "a reader to wait for the store", func() bool { return s.link.Connections() > connections })
	relay.Stop(t)

	// On an empty disk it starts at the primary. A replica that needs more is not refused.
	wipe(t, relay)
	relay.Start(t)
	relay.WaitStored(t, s.primary)
	s.link.Redirect("")
	s.link.Resume()
	var replicas []*harness.MySQL
	for _, mode := range harness.Modes {
		replica := harness.StartMySQL(t, harness.MySQL84)
		replica.Follow(t, relay.Endpoint, mode, "SOURCE_RETRY_COUNT = 1")
		replicas = append(replicas, replica)
	}
	harness.WaitTrue(t, "both to wait", func() bool { return strings.Count(get(t, relay.URL("/status")), `"by_gtid"`) == len(replicas) })
	if _, err := relay.Dump(t, harness.DumpRequest{}).Drain(); err == nil || !strings.Contains(err.Error(), "has not been listed yet") {
		t.Fatalf("a reader that does not wait: %v", err)
	}
	waitStatus(t, relay, failing)
	s.link.Redirect(store.Addr())
	for _, replica := range replicas {
		s.requireEqual(t, replica)
	}
}

// Without event checksums, only the archive's own can tell.
func TestCorruptObject(t *testing.T) {
	t.Parallel()
	s := startSite(t, store, harness.NoChecksums)
	relay := s.startRelay(t)
	s.primary.Rotate(t)
	s.primary.Exec(t, harness.Entry(50<<10), harness.Entry(50<<10))
	s.write(t, 2)
	const name = "binlog.000002"
	sound, err := os.ReadFile(s.primary.BinlogPath(name))
	harness.Check(t, err)
	s.leaveToArchive(t, relay)

	store.Corrupt(t, s.key(t, name))
	for _, mode := range harness.Modes {
		harness.RequireRefusal(t, relay.Dump(t, harness.DumpRequest{Mode: mode}), name, "damaged in the archive")
	}
	requireText(t, "relay events", harness.Execute(t, relay.Command(t, "events")).Stderr, name, "damaged in the archive")
	store.Put(t, s.key(t, name), sound)
	_, err = relay.Dump(t, harness.DumpRequest{}).Drain()
	harness.Check(t, err)

	// A new relay does not start from a damaged object, and replaces it if the primary has the file.
	newest := s.primary.LogStatus(t).File
	s.write(t, 1)
	waitStatus(t, relay, func(s archiveStatus) bool { return s.Files == 4 })
	wipe(t, relay)
	store.Corrupt(t, s.key(t, newest))
	relay.Start(t)
	relay.WaitLog(t, "replacing a damaged object")
	s.leaveToArchive(t, relay)
	s.requireRebuilds(t, relay, harness.ByGTID)
}

// The proof of a failover looks up the last transaction, which here only the archive holds.
func TestFailoverWithTheStoreAway(t *testing.T) {
	t.Parallel()
	t.Run("refusing", func(t *testing.T) { failOverWithout(t, func(link *harness.Proxy) { link.Redirect("") }, "") })
	t.Run("silent", func(t *testing.T) { failOverWithout(t, (*harness.Proxy).Stall, "silent for 2s") })
}

func failOverWithout(t *testing.T, takeAway func(*harness.Proxy), reason string) {
	t.Parallel()
	s := startSite(t, store)
	standby := harness.StartMySQL(t, harness.MySQL84, "--read-only")
	standby.Follow(t, s.primary.Repl(), harness.ByGTID)
	relay := s.newRelay(t)
	relay.Config.Upstream += "," + standby.Addr()
	relay.Start(t)
	s.write(t, 1)
	standby.WaitApplied(t, s.primary)
	s.leaveToArchive(t, relay)

	takeAway(s.link)
	s.primary.Kill()
	s.primary = standby
	harness.Promote(t, standby)
	standby.Commit(t, 3)
	harness.Eventually(t, func() error { return relay.At(standby.LogStatus(t)) })
	relay.WaitLog(t, "is not compared", reason)
	s.link.Resume()
	s.link.Redirect(store.Addr())
	s.requireWholeLog(t, relay)
}
