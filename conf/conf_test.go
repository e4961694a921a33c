package conf

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
)

const minimal = "[upstream]\naddresses = [\"db1:3306\"]\nuser = \"repl\"\npassword = \"hunter2\"\n"

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustLoad(t *testing.T, dir, text string) *Config {
	t.Helper()
	cfg, err := Load(writeFile(t, dir, "relay.toml", text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func fullSample(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/full.toml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestDefaults(t *testing.T) {
	dir := t.TempDir()
	cfg := mustLoad(t, dir, minimal)
	if cfg.DataDir != filepath.Join(dir, "data") || cfg.Server.Listen != "127.0.0.1:3307" ||
		cfg.Upstream.TLS != TLSPreferred || cfg.Log.Retention.String() != "30d" {
		t.Errorf("got %+v", cfg)
	}
	if user := cfg.Users["repl"]; len(cfg.Users) != 1 || user.Admin || user.Password.Reveal() != "hunter2" {
		t.Errorf("users: got %+v, want the upstream account without admin rights", cfg.Users)
	}
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "My Relay")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	text := fullSample(t)
	want := mustLoad(t, dir, text)
	if want.DataDir != filepath.Join(dir, "relay data") || want.Upstream.Addresses[1] != "db2:3306" ||
		want.Log.Retention != Duration(36*time.Hour) || want.Log.MaxSize != 100<<30 || want.Log.SyncInterval != 0 ||
		want.Upstream.Password.Reveal() != "pässword" || len(want.Users) != 1 || !want.Users["dba"].Admin {
		t.Fatalf("got %+v", want)
	}
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for name, variant := range map[string]string{
		"CRLF": crlf, "BOM": "\ufeff" + crlf, "UTF-16": utf16, "no last newline": strings.TrimSpace(text),
	} {
		if got := mustLoad(t, dir, variant); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestErrorsNameLineAndMend(t *testing.T) {
	t.Setenv(PasswordEnv, "")
	for _, tc := range []struct{ text, want string }{
		{minimal + "semisync = true", `:5: upstream.semisync: unknown key; did you mean "semi_sync"?`},
		{minimal + "server_id = 4", ":5: upstream.server_id: unknown key; move it to the top"},
		{minimal + "max_size = \"1GB\"", "it belongs under [log]"},
		{minimal + "[logs]\nretention = \"1d\"", `:5: logs: unknown key; did you mean "log"?`},
		{minimal + "semi_sync = \"yes\"", ":5: upstream.semi_sync: must be true or false"},
		{minimal + "tls = \"require\"", `:5: upstream.tls: "require" is not known; did you mean "required"?`},
		{minimal + "tls = \"verify_ca\"", ":5: upstream.tls: verify_ca needs ca"},
		{minimal + "ca = \"ca.pem\"", ":5: upstream.ca: would not be checked"},
		{minimal + "tls = \"verify_ca\"\nca = \"relay.toml\"", "holds no certificate"},
		{minimal + "start = \"first\"", ":5: upstream.start"},
		{minimal + "user = \"again\"", ":5: "},
		{minimal + "password_env = \"X\"", ":5: upstream.password_env: is set beside"},
		{minimal + "[log]\nretention = 30", `:6: log.retention: must be a duration in quotes`},
		{minimal + "[log]\nretention = \"30 days\"", `:6: log.retention: "30 days" is not a duration`},
		{minimal + "[log]\nretention = \"-1h\"", "not a duration"},
		{minimal + "[log]\nmax_size = \"1,5GB\"", "not a size"},
		{minimal + "[log]\nmax_size = \"100\"", "has no unit"},
		{minimal + "[server]\nlisten = \"3307\"", ":6: server.listen"},
		{minimal + "[server]\ncert = \"a.pem\"", ":6: server.cert: needs key too"},
		{minimal + "[[users]]\nname = \"a\"", ":5: users: takes single brackets"},
		{minimal + "[users.a]\nadmin = true", ":5: users.a: has no password"},
		{minimal + "[users]\na = { pasword = \"hunter2\" }", `:6: users.a.pasword: unknown key; did you mean "password"?`},
		{minimal + "[users.a]\npassword = 'a'\nproxy = { user = 'repl', password = 'b' }", ":7: users.a.proxy.user: is the replication account"},
		{minimal + "[users.a]\npassword_file = \"none\"", ":6: users.a.password_file: open "},
		{minimal + "[users.a]\npassword_env = \"" + PasswordEnv + "\"", "is not set, or is empty"},
		{minimal + "[users.a]\npassword = hunter2", ":6: not valid TOML"},
		{minimal + "[users.a]\npassword = “hunter2”", "curly quotes"},
		{minimal + "[users.a]\npassword = \"hunter2\xe4\"", "save the file as UTF-8"},
		{"data_dir = \"C:\\data\"\n" + minimal, "single quotes"},
		{"server_id = 0\n" + minimal, ":1: server_id: must not be 0"},
		{"server_id = 4294967296\n" + minimal, ":1: server_id: must be between 0 and 4294967295"},
		{"[upstream]\naddresses = \"db1\"", ":2: upstream.addresses: must be a list"},
		{"[upstream]\naddresses = [\n\"db1\",\n\"a:1,b:2\"]", ":4: upstream.addresses.1"},
		{"[upstream]\naddresses = [\"mysql://a:hunter2@db\"]", "not a URL"},
		{"", "upstream.password: is required"},
	} {
		_, err := Load(writeFile(t, t.TempDir(), "relay.toml", tc.text))
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q:\n got %v\nwant %s, and no password", strings.TrimPrefix(tc.text, minimal), err, tc.want)
		}
	}
}

func TestSecretSources(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "pass word.txt", "\ufefffrom file\r\n")
	t.Setenv("B_PASSWORD", "from env")
	cfg := mustLoad(t, dir, minimal+"[users]\na.password_file = 'pass word.txt'\nb.password_env = 'B_PASSWORD'\nc.password = ''")
	for name, want := range map[string]string{"a": "from file", "b": "from env", "c": ""} {
		if got := cfg.Users[name].Password.Reveal(); got != want {
			t.Errorf("user %s: got %q, want %q", name, got, want)
		}
	}
	t.Setenv("B_PASSWORD", "")
	if _, err := LoadWithoutSecrets(filepath.Join(dir, "relay.toml")); err != nil {
		t.Errorf("without secrets: %v", err)
	}
}

func TestSecretNeverPrints(t *testing.T) {
	cfg := mustLoad(t, t.TempDir(), minimal)
	encoded, err := json.Marshal(cfg)
	if err != nil {
		t.Fatal(err)
	}
	texts := []string{string(encoded)}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		texts = append(texts, fmt.Sprintf(verb, cfg), fmt.Sprintf(verb, struct{ hidden Config }{*cfg}))
	}
	for _, text := range texts {
		if strings.Contains(text, "hunter2") {
			t.Errorf("the password shows in %s", text)
		}
	}
}

func TestFlags(t *testing.T) {
	load := func(args ...string) (*Config, error) {
		set := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags := NewFlags(set)
		if err := set.Parse(args); err != nil {
			t.Fatal(err)
		}
		return flags.Load()
	}
	t.Setenv(PasswordEnv, "hunter2")
	dir := t.TempDir()
	t.Chdir(dir)
	got, err := load("--upstream", "db1", "--user", "repl")
	if want := mustLoad(t, dir, minimal); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("flags alone: got %+v, %v; want %+v", got, err, want)
	}
	got, err = load("--config", "relay.toml", "--listen", ":1")
	if err != nil || got.Server.Listen != ":1" || got.Upstream.User != "repl" {
		t.Errorf("a flag on top of a file: got %+v, %v", got, err)
	}
	if _, err = load("--config", "relay.toml", "--tls", "on"); err == nil || !strings.HasPrefix(err.Error(), "--tls: ") {
		t.Errorf("a bad flag: got %v", err)
	}
	if _, err = load(); err == nil {
		t.Error("no flags: got no error")
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{minimal, fullSample(f), "[[a.b]]\nc = [{d = 1}]", "users.a.password.b = \"\\"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		cfg, err := (&checker{skipSecrets: true}).parse("fuzz.toml", text)
		if err == nil && (len(cfg.Users) == 0 || len(cfg.Upstream.Addresses) == 0) {
			t.Errorf("accepted an incomplete configuration: %+v", cfg)
		}
	})
}

func TestPackagedSampleLoads(t *testing.T) {
	if _, err := Load("../packaging/relay.toml"); err != nil {
		t.Error(err)
	}
}
