package filters

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

const (
	password = "filter-s3cret"
	// secret marks every value that must not be sent.
	secret = "SECRET"
)

// site is a primary and a relay. The relay has the user "all", and for each
// filter a user of the same name.
type site struct {
	primary *harness.MySQL
	relay   *harness.Relay
	filters map[string]string
}

func newSite(t *testing.T, primary *harness.MySQL, filters map[string]string) *site {
	t.Helper()
	s := &site{primary: primary, filters: filters}
	s.relay = harness.NewRelay(t, harness.RelayConfig{Upstream: primary.Addr(), Tables: s.tables()})
	s.relay.Endpoint = s.as("all")
	s.relay.Start(t)
	return s
}

// tables gives a user whose rules are empty no filter.
func (s *site) tables() string {
	var text strings.Builder
	fmt.Fprintf(&text, "[users.all]\npassword = %q\nadmin = true\n", password)
	for _, name := range slices.Sorted(maps.Keys(s.filters)) {
		fmt.Fprintf(&text, "[users.%s]\npassword = %q\n", name, password)
		if rules := s.filters[name]; rules != "" {
			fmt.Fprintf(&text, "filter = %q\n[filters.%[1]s]\n%s\n", name, rules)
		}
	}
	return text.String()
}

func (s *site) as(user string) harness.Endpoint { return s.relay.As(user, password) }

// reload gives the relay s.filters, and waits for it to log the outcome.
func (s *site) reload(t *testing.T, outcome string) {
	t.Helper()
	before := strings.Count(s.relay.Log(), outcome)
	s.relay.Config.Tables = s.tables()
	s.relay.WriteConfig(t)
	s.relay.Signal(syscall.SIGHUP)
	harness.WaitTrue(t, outcome, func() bool { return strings.Count(s.relay.Log(), outcome) > before })
}

// setFilter changes the filter of the user "u".
func (s *site) setFilter(t *testing.T, rules string) {
	t.Helper()
	s.filters["u"] = rules
	s.reload(t, "reloaded the configuration")
}

// follow has a wiped replica follow the relay through a link that records.
func (s *site) follow(t *testing.T, replica *harness.MySQL, user string, mode harness.Mode) *harness.Proxy {
	t.Helper()
	link := harness.StartProxy(t, s.relay.Addr())
	link.Record()
	replica.Wipe(t)
	replica.Follow(t, link.Via(s.as(user)), mode)
	return link
}

// outcome waits until the replica has applied all that the primary has logged,
// or until it stops with the error returned.
func (s *site) outcome(t *testing.T, replica *harness.MySQL) (broken error) {
	t.Helper()
	end := s.primary.LogStatus(t).Position
	harness.Eventually(t, func() error {
		status := replica.ReplicaStatus(t)
		if broken = status.Err(); broken == nil && status.Applied() != end {
			return fmt.Errorf("the replica is at %v, short of %v", status.Applied(), end)
		}
		return nil
	})
	return broken
}

// drain reads a user's stream from a position to the end of the log.
func (s *site) drain(t *testing.T, user string, from harness.Position) error {
	t.Helper()
	s.relay.WaitStored(t, s.primary)
	stream := s.as(user).Dump(t, harness.DumpRequest{From: from})
	defer stream.Close()
	_, err := stream.Drain()
	return err
}

var stopMessage = regexp.MustCompile(`stopped before (\S+); change \[filters\.\w+\] [a-z ()]+, and reload the relay: (.+?)'?$`)

// excludedName matches what the tests' filters exclude.
var excludedName = regexp.MustCompile(`audit|visits|shop\.hidden|` + secret)

// requireStop checks that the relay logged the reason of a stop, and told the
// reader the same without excluded names. It returns the transaction's name.
func (s *site) requireStop(t *testing.T, told error, reason ...string) string {
	t.Helper()
	match := stopMessage.FindStringSubmatch(fmt.Sprint(told))
	if match == nil || excludedName.MatchString(match[2]) {
		t.Fatalf("want a discreet stop for %q, got: %v", reason, told)
	}
	s.relay.WaitLog(t, append(reason, "stopped before "+match[1]+";", "relay: "+strings.Fields(match[2])[0])...)
	return match[1]
}

// requireKept checks that the replica has exactly the primary's tables that keep selects.
func (s *site) requireKept(t *testing.T, replica *harness.MySQL, keep func(harness.TableName) bool) {
	t.Helper()
	want := s.primary.Contents(t)
	maps.DeleteFunc(want, func(name harness.TableName, _ []string) bool { return !keep(name) })
	harness.Check(t, want.Diff(replica.Contents(t)))
}

// requireUnsent checks that the link carried something, and none of the markers.
func requireUnsent(t *testing.T, link *harness.Proxy, markers ...string) {
	t.Helper()
	carried := errors.New("the link carried no transaction")
	for _, traffic := range link.Traffic() {
		sent := traffic.ToClient
		if bytes.Contains(sent, []byte("BEGIN")) {
			carried = nil
		}
		for _, marker := range markers {
			if i := bytes.Index(sent, []byte(marker)); i >= 0 {
				t.Fatalf("%q was sent: %q", marker, sent[max(0, i-100):min(len(sent), i+50)])
			}
		}
	}
	harness.Check(t, carried)
}

func inShop(name harness.TableName) bool { return name.Database == "shop" }
