package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

const hostileHost = `<img src=x onerror="document.title='owned'">` + "\x1b[2J\xff\n\"}"

func fetch(t *testing.T, relay *harness.Relay, method, path string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, relay.URL(path), nil)
	harness.Check(t, err)
	response, err := http.DefaultClient.Do(request)
	harness.Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	return response.StatusCode, string(body)
}

func get(t *testing.T, relay *harness.Relay, path string) string {
	t.Helper()
	code, body := fetch(t, relay, http.MethodGet, path)
	if code != http.StatusOK {
		t.Fatalf("GET %s: %d %s", path, code, body)
	}
	return body
}

func waitCode(t *testing.T, relay *harness.Relay, path string, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if code, body := fetch(t, relay, http.MethodGet, path); code != want {
			return fmt.Errorf("GET %s: got %d %s, want %d", path, code, body, want)
		}
		return nil
	})
}

// waitMetric waits until the first series that matches the pattern is within bounds.
func waitMetric(t *testing.T, relay *harness.Relay, pattern string, least, most float64) {
	t.Helper()
	series := regexp.MustCompile(`(?m)^relay_` + pattern + ` (\S+)$`)
	harness.Eventually(t, func() error {
		match := series.FindStringSubmatch(get(t, relay, "/metrics"))
		if match == nil {
			return errors.New("no metric matches " + pattern)
		}
		if value, _ := strconv.ParseFloat(match[1], 64); value < least || value > most {
			return fmt.Errorf("got %s, want %v to %v", match[0], least, most)
		}
		return nil
	})
}

// register connects a replica that calls itself host, and reads nothing.
func register(t *testing.T, e harness.Endpoint, serverID byte, host string) {
	t.Helper()
	conn := e.Connect(t)
	conn.Exec(t, "SET @source_binlog_checksum = 'CRC32'")
	send := func(command string) {
		conn.ResetSequence()
		harness.Check(t, conn.WritePacket([]byte("\x00\x00\x00\x00"+command)))
	}
	id := string([]byte{serverID, 0, 0, 0})
	send("\x15" + id + string([]byte{byte(len(host))}) + host + strings.Repeat("\x00", 12))
	_, err := conn.ReadOKPacket()
	harness.Check(t, err)
	send("\x12\x04\x00\x00\x00\x00\x00" + id)
}

func monitoring(t *testing.T, primary *harness.MySQL) {
	const many = 1e12
	link := harness.StartProxy(t, "")
	relay := startRelay(t, link.Addr())
	get(t, relay, "/healthz")
	get(t, relay, "/")
	waitCode(t, relay, "/readyz", http.StatusServiceUnavailable)
	waitMetric(t, relay, "upstream_connected", 0, 0)

	link.Redirect(primary.Addr())
	primary.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.hidden (v LONGTEXT)", "SET timestamp = UNIX_TIMESTAMP() - 3600",
		"INSERT INTO shop.hidden VALUES (REPEAT('a', 30e6))")
	relay.WaitStored(t, primary)
	waitCode(t, relay, "/readyz?following", http.StatusOK)
	waitMetric(t, relay, "upstream_lag_bytes", 0, 0)
	waitMetric(t, relay, "upstream_lag_seconds", 0, 0)
	waitMetric(t, relay, "upstream_received_bytes_total", 30e6, 31e6)
	waitMetric(t, relay, "log_bytes", 30e6, 31e6)
	waitMetric(t, relay, "log_sync_seconds_count", 1, many)
	waitMetric(t, relay, "disk_free_bytes", 1, 1e18)

	register(t, relay.As("reader", "reader-pw"), 7, hostileHost)
	register(t, relay.As("shop", "shop-pw"), 8, "filtered")
	waitMetric(t, relay, `replica_lag_bytes\{.*server_id="7".*\}`, 30e6, 31e6)
	waitMetric(t, relay, `replica_lag_seconds\{.*server_id="7".*\}`, 3600, 7200)
	waitMetric(t, relay, `replica_lag_bytes\{.*server_id="8".*\}`, 0, 0)
	waitMetric(t, relay, `filter_transactions_total\{decision="emptied",filter="shop"\}`, 2, 2)
	waitMetric(t, relay, "replicas", 2, 2)

	page, text := get(t, relay, "/"), harness.Output(t, relay.Command(t, "status"))
	if !strings.Contains(page, "&lt;img src=x") || strings.Contains(page, "<img") || strings.Contains(page, "://") {
		t.Errorf("the page must show the host name as text, and load nothing from elsewhere:\n%s", page)
	}
	if strings.Contains(text, "\x1b") || !harness.ContainsAll(text, "following", "binlog.000001", "<img src=x", "29 MiB") {
		t.Errorf("relay status printed:\n%s", text)
	}
	var state struct {
		Upstream struct{ State string }
		Replicas []struct{ User, Filter string }
	}
	document := harness.Output(t, relay.Command(t, "status", "--json"))
	if err := json.Unmarshal([]byte(document), &state); err != nil || fmt.Sprint(state) != "{{following} [{reader } {shop shop}]}" {
		t.Errorf("got %v, %v", state, err)
	}
	for _, secret := range []string{harness.ReplPassword, "-pw"} {
		if strings.Contains(page+text+document+get(t, relay, "/metrics"), secret) {
			t.Errorf("a password (%s) shows", secret)
		}
	}
	if code, _ := fetch(t, relay, http.MethodPost, "/status"); code != http.StatusMethodNotAllowed {
		t.Errorf("POST: got %d", code)
	}

	link.Redirect("")
	waitCode(t, relay, "/readyz?following", http.StatusServiceUnavailable)
	get(t, relay, "/readyz")
	harness.Eventually(t, func() error {
		if page := get(t, relay, "/"); !harness.ContainsAll(page, "Not receiving from the primary", "not ingesting") {
			return errors.New("the page shows no error")
		}
		return nil
	})
	other := harness.NewRelay(t, relay.Config)
	other.HTTPPort = relay.HTTPPort
	other.WriteConfig(t)
	for command, want := range map[string]string{"status": "belongs to another relay", "serve": "choose another http.listen"} {
		if got := harness.Execute(t, other.Command(t, command)); got.ExitCode != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("relay %s on a taken port: %+v", command, got)
		}
	}
	relay.Stop(t)
	if got := harness.Execute(t, relay.Command(t, "status")); got.ExitCode != 1 || !strings.Contains(got.Stderr, "is the relay running?") {
		t.Errorf("relay status without a relay: %+v", got)
	}
}

// An old last event is no lag, not even before the relay has asked where the source's log ends.
func TestNoLagOnceAnIdlePrimaryIsStored(t *testing.T) {
	t.Parallel()
	primary := harness.StartMySQL(t, harness.MySQL84)
	primary.Exec(t, "SET timestamp = UNIX_TIMESTAMP() - 3600", "CREATE DATABASE shop")
	relay := startRelay(t, primary.Addr())
	relay.WaitStored(t, primary)
	harness.WaitTrue(t, "the lag to be known", func() bool {
		var state struct {
			Upstream struct {
				Lag *int `json:"lag_seconds"`
			}
		}
		harness.Check(t, json.Unmarshal([]byte(get(t, relay, "/status")), &state))
		lag := state.Upstream.Lag
		if lag != nil && *lag >= 3600 {
			t.Fatalf("the relay has everything, and says that it is %d s behind", *lag)
		}
		return lag != nil
	})
}

func check(t *testing.T, primary *harness.MySQL) {
	primary.Exec(t, "CREATE USER bare IDENTIFIED BY 'bare-pw'", "CREATE USER wide IDENTIFIED BY 'wide-pw'", "GRANT SELECT, REPLICATION SLAVE ON *.* TO wide",
		"CREATE DATABASE a", "CREATE TABLE a.b (c TEXT, shouted TEXT AS (UPPER(c)))")
	const masks = "[filters.m]\nmasks = [{ table = 'a.b', column = 'c', with = 'null' }]\n[users.u]\npassword = 'u'\nfilter = 'm'\n"
	for name, tc := range map[string]struct {
		config harness.RelayConfig
		exit   int
		want   []string
	}{
		"all is well":    {harness.RelayConfig{}, 0, []string{"can read the binary log"}},
		"a typo":         {harness.RelayConfig{LogKeys: `retension = "1d"`}, 1, []string{"relay.toml:9", `did you mean "retention"`}},
		"nobody there":   {harness.RelayConfig{Upstream: fmt.Sprint("127.0.0.1:", harness.FreePort(t))}, 1, []string{"refused", "firewall"}},
		"wrong password": {harness.RelayConfig{User: "bare", Password: "wrong-pw"}, 1, []string{"Access denied", "CREATE USER"}},
		"no grants":      {harness.RelayConfig{User: "bare", Password: "bare-pw"}, 1, []string{"GRANT REPLICATION SLAVE ON *.* TO 'bare'@'%'", "GRANT REPLICATION CLIENT"}},
		"no plugin":      {harness.RelayConfig{UpstreamKeys: "semi_sync = true"}, 1, []string{"INSTALL PLUGIN rpl_semi_sync_source"}},
		"no such file":   {harness.RelayConfig{UpstreamKeys: `start = "binlog.000099"`}, 1, []string{"It has binlog.000001"}},
		"same id":        {harness.RelayConfig{TopKeys: "server_id = " + primary.Value(t, "SELECT @@server_id")}, 1, []string{"another server_id"}},
		"no names":       {harness.RelayConfig{Tables: masks}, 1, []string{"SET PERSIST binlog_row_metadata = FULL"}},
		"derived column": {harness.RelayConfig{User: "wide", Password: "wide-pw", Tables: masks}, 1, []string{"cannot be enforced on a.b", "shouted"}},
		"wide proxy":     {harness.RelayConfig{Tables: masks + "proxy = { user = 'wide', password = 'wide-pw' }"}, 1, []string{"SELECT on *.*"}},
	} {
		if tc.config.Upstream == "" {
			tc.config.Upstream = primary.Addr()
		}
		got := harness.Execute(t, harness.NewRelay(t, tc.config).Command(t, "check"))
		if said := got.Stdout + got.Stderr; got.ExitCode != tc.exit || !harness.ContainsAll(said, tc.want...) || strings.Contains(said, "-pw") {
			t.Errorf("%s: exit code %d, want %d with %q:\n%s", name, got.ExitCode, tc.exit, tc.want, said)
		}
	}
}

func TestFirstGuessesAtTheCommandLine(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"--version":                      "relay ",
		"serve relay.toml":               "with --config",
		"status --http http://127.0.0.1": "host:port",
		"status --http 9307":             "host:port",
	} {
		got := harness.Execute(t, exec.Command(harness.RelayBinary(t), strings.Fields(line)...))
		if said := got.Stdout + got.Stderr; !strings.Contains(said, want) || strings.Contains(said, "unknown") {
			t.Errorf("relay %s: got %q, want %q", line, said, want)
		}
	}
}
