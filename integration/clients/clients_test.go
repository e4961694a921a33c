package clients

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

const users = `
[users.plain]
password = "plain-pw"
[users.cdc]
password = "cdc-pw"
proxy = { user = "wide", password = "wide-pw" }
[users.shop]
password = "shop-pw"
filter = "shop"
proxy = { user = "narrow", password = "narrow-pw" }
[filters.shop]
wild_do_table = ["shop.%", "crm.%"]
ignore_table = ["crm.secrets"]
masks = [{ table = "crm.people", column = "email", with = "null" }]
`

// site is a primary and its relay, which reaches it through link.
type site struct {
	primary *harness.MySQL
	link    *harness.Proxy
	relay   *harness.Relay // its Endpoint is the user without a proxy account
	cdc     harness.Endpoint
}

func newSite(t *testing.T, version harness.Version) *site {
	t.Helper()
	s := &site{primary: harness.StartMySQL(t, version, "--max-allowed-packet=256M")}
	s.primary.Exec(t, "CREATE USER wide IDENTIFIED BY 'wide-pw'", "GRANT ALL ON *.* TO wide",
		"CREATE DATABASE shop", "CREATE TABLE shop.orders (id INT AUTO_INCREMENT PRIMARY KEY, note VARCHAR(50) CHARACTER SET utf8mb4)")
	s.link = harness.StartProxy(t, s.primary.Addr())
	s.relay = harness.NewRelay(t, harness.RelayConfig{Upstream: s.link.Addr(), Tables: users})
	s.relay.Endpoint, s.cdc = s.relay.As("plain", "plain-pw"), s.relay.As("cdc", "cdc-pw")
	s.relay.Start(t)
	s.relay.WaitStored(t, s.primary)
	return s
}

func TestClients(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.MySQL84)
	t.Run("programs", s.programs)
	t.Run("known statements", s.knownStatements)
	t.Run("canal", s.canal)
	t.Run("proxy", s.proxy)
	t.Run("proxy for a filtered user", s.proxyWithFilter)
	t.Run("mysqldump", s.mysqldump)
	t.Run("primary out of reach", s.primaryOutOfReach)
	t.Run("verbatim strings", s.verbatimStrings)
}

func (s *site) programs(t *testing.T) {
	for _, version := range harness.Versions {
		// With the client's own defaults, which try TLS, and then with each plugin.
		logins := [][]string{{"--ssl-mode=PREFERRED"}, {"--default-auth=mysql_native_password", "--compress"}}
		if version != harness.MySQL57 {
			logins = append(logins, []string{"--default-auth=caching_sha2_password", "--skip-get-server-public-key", "--compression-algorithms=zstd"})
		}
		for _, options := range logins {
			mysql := s.relay.Client(t, version, "mysql", append(options, "--loose-commands")...) // 9.6 takes \G from a pipe only so
			mysql.Stdin = strings.NewReader("status\nuse shop\nSHOW REPLICA STATUS\\G\nSELECT DATABASE();\n")
			if got := harness.Output(t, mysql); !harness.ContainsAll(got, "plain@127.0.0.1", "replication relay", "Uptime:", "Replica_IO_Running: Yes", "shop") {
				t.Errorf("mysql %s %q printed:\n%s", version, options, got)
			}
			wrong := harness.Execute(t, s.relay.As("plain", "wrong").Client(t, version, "mysql", append(options, "-e", "SELECT 1")...))
			if !strings.Contains(wrong.Stderr, "ERROR 1045") {
				t.Errorf("mysql %s %q with a wrong password: %+v", version, options, wrong)
			}
		}
		got := harness.Output(t, s.relay.Client(t, version, "mysqladmin", "ping", "status", "version", "processlist", "variables", "extended-status"))
		if !harness.ContainsAll(got, "mysqld is alive", "Threads: ", "| plain ", "binlog_format", "Threads_connected") {
			t.Errorf("mysqladmin %s printed:\n%.2000s", version, got)
		}
	}
}

// knownStatements replays what each client sends, on the relay alone and with a proxy account.
func (s *site) knownStatements(t *testing.T) {
	script, err := os.ReadFile("testdata/statements.sql")
	harness.Check(t, err)
	for client := range strings.SplitSeq(string(script), "\n\n") {
		name, statements, _ := strings.Cut(client, "\n")
		judge, relays := s.primary.Connect(t), []harness.Session{s.relay.Connect(t), s.cdc.Connect(t)}
		for statement := range strings.Lines(statements) {
			want, unknown := judge.TryQuery(statement) // 8.4 lacks the old spellings
			for _, relay := range relays {
				got, err := relay.TryQuery(statement)
				if err != nil {
					t.Errorf("%s: %v", name, err)
				} else if unknown == nil && (!slices.Equal(got.Columns, want.Columns) || len(got.Rows) != len(want.Rows) && !strings.Contains(statement, "/* own */")) {
					t.Errorf("%s: %s gives %d rows of %q, want %d of %q", name, statement, len(got.Rows), got.Columns, len(want.Rows), want.Columns)
				}
			}
		}
	}
}

// mysqldump seeds a replica while the relay is behind, so a coordinate of the relay's would repeat rows.
func (s *site) mysqldump(t *testing.T) {
	replica := harness.StartMySQL(t, s.primary.Version)
	behind := harness.NewRelay(t, harness.RelayConfig{Upstream: s.primary.Addr(), Tables: users + "[users.dba]\npassword = 'dba-pw'\nadmin = true"})
	behind.Endpoint = behind.As("dba", "dba-pw")
	behind.Start(t)
	for mode, options := range map[harness.Mode]string{harness.ByGTID: "--set-gtid-purged=ON", harness.ByPosition: "--set-gtid-purged=OFF"} {
		behind.WaitStored(t, s.primary)
		behind.Exec(t, "STOP REPLICA")
		s.primary.Exec(t, "INSERT INTO shop.orders (note) VALUES ('in the dump 🙂')")
		seed := harness.Output(t, behind.As("cdc", "cdc-pw").Client(t, s.primary.Version, "mysqldump", "--single-transaction", "--source-data", options,
			"--databases", "shop", "crm"))
		s.primary.Exec(t, "INSERT INTO shop.orders (note) VALUES ('after it')")

		replica.Wipe(t)
		replica.ChangeSource(t, fmt.Sprintf("SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'cdc', SOURCE_PASSWORD = 'cdc-pw'", behind.Port))
		replica.Script(t, seed)
		if mode == harness.ByGTID {
			replica.ChangeSource(t, "SOURCE_AUTO_POSITION = 1")
		}
		replica.StartReplica(t)
		behind.Exec(t, "START REPLICA")
		replica.WaitPosition(t, s.primary.LogStatus(t).Position)
		harness.EqualTables(t, s.primary, replica)
	}
}
