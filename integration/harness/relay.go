package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var relayBuild struct {
	sync.Mutex
	path string
}

// RelayBinary returns the program named in RELAY_BINARY, or else builds the
// relay, once, with the race detector if the caller has it.
func RelayBinary(t T) string {
	t.Helper()
	if path := os.Getenv("RELAY_BINARY"); path != "" {
		return path
	}
	relayBuild.Lock()
	defer relayBuild.Unlock()
	if relayBuild.path != "" {
		return relayBuild.path
	}
	root := filepath.Dir(strings.TrimSpace(Output(t, exec.Command("go", "env", "GOMOD"))))
	path, args := filepath.Join(root, "bin", "relay-test"), []string{"build", "-buildvcs=false"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		path, args = path+"-race", append(args, "-race")
	}
	// Test processes share the file, so only the first pays for linking.
	defer lock(t, "build"+strings.ReplaceAll(path, string(filepath.Separator), "-"))()
	build := exec.Command("go", append(args, "-o", path, "./cmd/relay")...)
	build.Dir = root
	Output(t, build)
	relayBuild.path = path
	return path
}

// RelayCommand prepares a run of the relay binary.
func RelayCommand(t T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(RelayBinary(t), args...)
	cmd.Env = append(os.Environ(), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	cmd.Env = append(cmd.Env, s3Environment...)
	return cmd
}

// PlainLink is the UpstreamKeys line that lets a Proxy see the relay's traffic.
const PlainLink = `tls = "disabled"` + "\n"

// RelayConfig is what varies in a relay's configuration file.
type RelayConfig struct {
	Upstream       string // host:port; several are separated by commas
	User, Password string // on the upstream; by default the replication account

	// Lines of TOML for the top of the file, for three of its tables, and for its end.
	TopKeys, UpstreamKeys, LogKeys, ServerKeys, Tables string
}

// Relay is a running `relay serve`. Its Endpoint is the upstream account; if
// the configuration has [users], set it to one of them before Start.
type Relay struct {
	Endpoint
	*Process
	Config     RelayConfig // written at each Start and by WriteConfig
	ConfigPath string
	DataDir    string
	HTTPPort   int
}

// StartRelay starts a relay on an empty data folder and waits until it listens.
func StartRelay(t T, config RelayConfig) *Relay {
	t.Helper()
	r := NewRelay(t, config)
	r.Start(t)
	return r
}

// NewRelay is StartRelay without the start. When t ends, a data race, a panic
// or a password in the relay's log fails it.
func NewRelay(t T, config RelayConfig) *Relay {
	t.Helper()
	if config.User == "" {
		config.User, config.Password = ReplUser, ReplPassword
	}
	dir := t.TempDir()
	r := &Relay{
		Endpoint:   Endpoint{Port: FreePort(t), User: config.User, Password: config.Password},
		Config:     config,
		ConfigPath: filepath.Join(dir, "relay.toml"),
		DataDir:    filepath.Join(dir, "data"),
		HTTPPort:   FreePort(t),
	}
	r.WriteConfig(t)
	t.Cleanup(func() {
		if r.Process == nil {
			return
		}
		r.Kill()
		log := r.Log()
		for _, sign := range []string{"WARNING: DATA RACE", "panic: ", "fatal error: ", ReplPassword, s3Secret} {
			if at := strings.Index(log, sign); at >= 0 {
				t.Errorf("the relay logged %q:\n%.6000s", sign, log[at:])
			}
		}
		if t.Failed() {
			t.Logf("relay on port %d:\n%s", r.Port, r.tail())
		}
	})
	return r
}

// WriteConfig writes Config to ConfigPath.
func (r *Relay) WriteConfig(t T) {
	t.Helper()
	c := r.Config
	addresses := strings.Split(c.Upstream, ",")
	for i, address := range addresses {
		addresses[i] = strconv.Quote(address)
	}
	text := fmt.Sprintf(`data_dir = %q
%s
[upstream]
addresses = [%s]
user = %q
password = %q
%s
[log]
%s
[server]
listen = %q
%s
[http]
listen = %q

%s
`, r.DataDir, c.TopKeys, strings.Join(addresses, ", "), c.User, c.Password, c.UpstreamKeys,
		c.LogKeys, r.Addr(), c.ServerKeys, loopback(r.HTTPPort), c.Tables)
	Check(t, os.WriteFile(r.ConfigPath, []byte(text), 0o600))
}

// Start starts the relay, or brings it back after Stop or Kill.
func (r *Relay) Start(t T) {
	t.Helper()
	r.WriteConfig(t)
	r.StartCommand(t, r.Command(t, "serve"))
}

// StartCommand is Start with a command line of the caller's.
func (r *Relay) StartCommand(t T, cmd *exec.Cmd) {
	t.Helper()
	r.Process = startProcess(t, cmd, r.ConfigPath+".log")
	r.waitServing(t, r.Endpoint)
}

// Command prepares `relay SUBCOMMAND --config FILE ARGS...`.
func (r *Relay) Command(t T, subcommand string, args ...string) *exec.Cmd {
	t.Helper()
	return RelayCommand(t, append([]string{subcommand, "--config", r.ConfigPath}, args...)...)
}

// URL returns the address of one of the relay's HTTP pages.
func (r *Relay) URL(path string) string { return "http://" + loopback(r.HTTPPort) + path }

// WaitStored waits until the relay's log ends exactly where primary's does.
func (r *Relay) WaitStored(t T, primary *MySQL) {
	t.Helper()
	Eventually(t, func() error {
		if !r.Running() {
			t.Fatalf("the relay has exited: %v", r.cmd.ProcessState)
		}
		want := primary.LogStatus(t)
		got, err := r.TryLogStatus()
		if err == nil && got.Position != want.Position {
			err = fmt.Errorf("the relay is at %v, the primary at %v", got.Position, want.Position)
		}
		return err
	})
}

// Files returns the paths in relay.index, oldest first.
func (r *Relay) Files(t T) []string {
	t.Helper()
	index, err := os.ReadFile(filepath.Join(r.DataDir, "relay.index"))
	Check(t, err)
	var paths []string
	for line := range strings.Lines(string(index)) {
		paths = append(paths, filepath.Join(r.DataDir, strings.TrimSuffix(line, "\n")))
	}
	return paths
}
