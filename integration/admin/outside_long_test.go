//go:build long

package admin

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// These need programs that the other tests do without; docs/testing.md lists them.

func TestPageInABrowser(t *testing.T) {
	primary := harness.StartMySQL(t, harness.MySQL84)
	relay := startRelay(t, primary.Addr())
	register(t, relay.Endpoint, 7, hostileHost)
	waitMetric(t, relay, "replicas", 1, 1)

	// The time allowed lets the page refresh itself a few times.
	args := []string{
		"--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--user-data-dir=" + t.TempDir(), "--virtual-time-budget=7000", "--dump-dom", relay.URL("/"),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	page := harness.Output(t, exec.Command("chromium", args...))
	if !harness.ContainsAll(page, "<title>Relay on ", "&lt;img src=x", `id="offline" hidden`) || strings.Contains(page, "<img") {
		t.Errorf("the host name must stay text, and the page must refresh:\n%s", page)
	}
}

// TestPackages takes the committed tree through each way of installing, and
// runs the main job with the sample configuration that comes with it.
func TestPackages(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new user")
	harness.Output(t, exec.Command("git", "clone", "--quiet", "../..", dir))
	shell := func(script string) string {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = dir
		return harness.Output(t, cmd)
	}
	shell(`make dist; GOBIN=$PWD/gobin go install ./cmd/relay
		mkdir tar; tar -xzf dist/*.tar.gz -C tar --strip-components=1; dpkg-deb --extract dist/*.deb deb`)

	primary, replica := harness.StartMySQL(t, harness.MySQL84), harness.StartMySQL(t, harness.MySQL84)
	primary.Exec(t, "CREATE DATABASE a", "CREATE TABLE a.t (v INT)", "INSERT INTO a.t VALUES (1)")
	for program, sample := range map[string]string{
		"tar/relay": "tar/relay.toml", "deb/usr/bin/relay": "deb/etc/mysql-relay/relay.toml", "gobin/relay": "packaging/relay.toml",
	} {
		t.Run(program, func(t *testing.T) {
			relay := harness.NewRelay(t, harness.RelayConfig{})
			text, err := os.ReadFile(filepath.Join(dir, sample))
			harness.Check(t, err)
			edited := strings.NewReplacer("127.0.0.1:3306", primary.Addr(), "change me", harness.ReplPassword, "127.0.0.1:3307", relay.Addr(),
				":9307", fmt.Sprint(":", relay.HTTPPort), "/var/lib/mysql-relay", "my data", "\n", "\r\n").Replace(string(text))
			harness.Check(t, os.WriteFile(relay.ConfigPath, []byte("\ufeff"+edited), 0o600))
			command := func(name string) *exec.Cmd {
				return exec.Command(filepath.Join(dir, program), name, "--config", relay.ConfigPath)
			}

			harness.Output(t, command("check"))
			relay.StartCommand(t, command("serve"))
			replica.Wipe(t)
			replica.Follow(t, relay.Endpoint, harness.ByGTID)
			replica.WaitApplied(t, primary)
			harness.EqualTables(t, primary, replica)
			if status := harness.Output(t, command("status")); !strings.Contains(status, "following") {
				t.Errorf("relay status printed:\n%s", status)
			}
			relay.Stop(t)
		})
	}
}
