package archive

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// store is shared by the tests that leave it running, each under its own prefix.
var store *harness.S3

func TestMain(m *testing.M) {
	code := 1
	os.Exit(max(harness.Run(func(t harness.T) {
		store = harness.StartS3(t)
		code = m.Run()
	}), code))
}

// site is a primary with a ledger, and the prefix that its relays archive to.
type site struct {
	primary *harness.MySQL
	store   *harness.S3
	link    *harness.Proxy // between the relays and the store
	prefix  string
}

func startSite(t *testing.T, store *harness.S3, options ...string) *site {
	t.Helper()
	primary := harness.StartMySQL(t, harness.MySQL84, options...)
	primary.CreateLedger(t)
	return &site{primary, store, harness.StartProxy(t, store.Addr()), path.Join(t.Name(), fmt.Sprint(primary.Port))}
}

// newRelay prepares a relay that keeps on its disk only what it must.
func (s *site) newRelay(t *testing.T) *harness.Relay {
	t.Helper()
	return harness.NewRelay(t, harness.RelayConfig{Upstream: s.primary.Addr(), LogKeys: `max_size = "1B"`, Tables: harness.ArchiveTable(s.link.Addr(), s.prefix)})
}

func (s *site) startRelay(t *testing.T) *harness.Relay {
	t.Helper()
	relay := s.newRelay(t)
	relay.Start(t)
	return relay
}

// write closes n files of a few transactions each, and returns the name of the open one.
func (s *site) write(t *testing.T, n int) (open string) {
	t.Helper()
	for range n {
		s.primary.Commit(t, 3)
		open = s.primary.Rotate(t)
	}
	return open
}

// leaveToArchive waits until the archive holds every closed file, and nothing else does.
func (s *site) leaveToArchive(t *testing.T, relays ...*harness.Relay) {
	t.Helper()
	for _, relay := range relays {
		relay.WaitStored(t, s.primary)
		harness.WaitTrue(t, "one local file", func() bool { return len(relay.Files(t)) == 1 })
	}
	s.primary.Purge(t, s.primary.LogStatus(t).File)
}

// key is where the archive keeps one of the primary's files.
func (s *site) key(t *testing.T, name string) string {
	t.Helper()
	return path.Join(s.prefix, s.primary.Value(t, "SELECT @@server_uuid"), name)
}

// archived returns the keys of binlog files.
func (s *site) archived(t *testing.T) []string {
	t.Helper()
	return slices.DeleteFunc(s.store.Keys(t, s.prefix), func(key string) bool { return !strings.HasPrefix(path.Ext(key), ".0") })
}

// requireRebuilds requires that a new replica gets all of the primary's rows from relay.
func (s *site) requireRebuilds(t *testing.T, relay *harness.Relay, modes ...harness.Mode) {
	t.Helper()
	replica := harness.StartMySQL(t, harness.MySQL84)
	defer replica.Kill()
	for _, mode := range modes {
		replica.Wipe(t)
		replica.Follow(t, relay.Endpoint, mode)
		s.requireEqual(t, replica)
	}
}

func (s *site) requireEqual(t *testing.T, replica *harness.MySQL) {
	t.Helper()
	replica.WaitGTIDs(t, s.primary.LogStatus(t).GTIDs)
	harness.EqualTables(t, s.primary, replica)
}

func (s *site) requireWholeLog(t *testing.T, relay *harness.Relay) {
	t.Helper()
	end := s.primary.LogStatus(t)
	harness.Eventually(t, func() error { return relay.At(end) })
	harness.RequireEachOnce(t, relay, end.GTIDs, harness.Modes...)
}

func wipe(t *testing.T, relay *harness.Relay) {
	t.Helper()
	relay.Kill()
	harness.Check(t, os.RemoveAll(relay.DataDir))
}

func get(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	harness.Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	return string(body)
}

type archiveStatus struct {
	Files        int
	PendingFiles int `json:"pending_files"`
	Error        string
}

func statusOf(t *testing.T, relay *harness.Relay) archiveStatus {
	t.Helper()
	var status struct{ Archive archiveStatus }
	harness.Check(t, json.Unmarshal([]byte(get(t, relay.URL("/status"))), &status))
	return status.Archive
}

func waitStatus(t *testing.T, relay *harness.Relay, wanted func(archiveStatus) bool) {
	t.Helper()
	harness.Eventually(t, func() error {
		if status := statusOf(t, relay); !wanted(status) {
			return fmt.Errorf("the archive's status is %+v", status)
		}
		return nil
	})
}

func failing(s archiveStatus) bool { return s.Error != "" }
func settled(s archiveStatus) bool { return s.Error == "" && s.PendingFiles == 0 && s.Files > 0 }

func requireText(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	if !harness.ContainsAll(text, parts...) {
		t.Fatalf("%s lacks some of %q:\n%.3000s", what, parts, text)
	}
}
