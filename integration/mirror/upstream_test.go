package mirror

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestUpstreamLogin(t *testing.T) {
	t.Parallel()
	certs, stranger := harness.NewCerts(t), harness.NewCerts(t)
	secure := harness.StartMySQL(t, harness.MySQL84, "--mysql-native-password=ON", "--ssl-ca="+certs.CA, "--ssl-cert="+certs.Cert, "--ssl-key="+certs.Key)
	plain := harness.StartMySQL(t, harness.MySQL84, "--tls-version=")
	const password = "pw-of-the-case"
	ca := fmt.Sprintf("\nca = %q", certs.CA)

	for i, c := range []struct {
		name, mode, keys string
		server           *harness.MySQL
		plugin, require  string
		host             string
		encrypted        bool
		refusal          string // in the relay's log
	}{
		{name: "disabled, caching_sha2", mode: "disabled", server: secure},
		{name: "disabled, native", mode: "disabled", server: secure, plugin: "WITH mysql_native_password"},
		{name: "preferred, offered", mode: "preferred", server: secure, encrypted: true},
		{name: "preferred, native", mode: "preferred", server: secure, plugin: "WITH mysql_native_password", encrypted: true},
		{name: "preferred, not offered", mode: "preferred", server: plain},
		{name: "required", mode: "required", server: secure, encrypted: true},
		{name: "required, not offered", mode: "required", server: plain, refusal: "TLS"},
		{name: "verify_ca, other name", mode: "verify_ca", keys: ca, server: secure, host: "localhost", encrypted: true},
		{name: "verify_ca, other authority", mode: "verify_ca", keys: fmt.Sprintf("\nca = %q", stranger.CA), server: secure, refusal: "certificate"},
		{name: "verify_identity", mode: "verify_identity", keys: ca, server: secure, encrypted: true},
		{name: "verify_identity, other name", mode: "verify_identity", keys: ca, server: secure, host: "localhost", refusal: "certificate"},
		{name: "client certificate", mode: "required", keys: fmt.Sprintf("\ncert = %q\nkey = %q", certs.Cert, certs.Key), server: secure, require: "REQUIRE X509", encrypted: true},
		{name: "client certificate missing", mode: "required", server: secure, require: "REQUIRE X509", refusal: "Access denied"},
	} {
		t.Run(c.name, func(t *testing.T) {
			// A new account has no entry in caching_sha2's cache, so it takes the full exchange.
			user := fmt.Sprint("account_", i)
			c.server.Exec(t, fmt.Sprintf("CREATE USER %s IDENTIFIED %s BY '%s' %s", user, c.plugin, password, c.require),
				"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO "+user)
			link := harness.StartProxy(t, c.server.Addr())
			link.Record()
			address := link.Addr()
			if c.host != "" {
				address = strings.Replace(address, harness.Host, c.host, 1)
			}
			relay := harness.StartRelay(t, harness.RelayConfig{Upstream: address, User: user, Password: password, UpstreamKeys: fmt.Sprintf("tls = %q%s", c.mode, c.keys)})
			seen := func(text string) bool {
				return slices.ContainsFunc(link.Traffic(), func(traffic harness.Traffic) bool {
					return bytes.Contains(traffic.ToClient, []byte(text)) || bytes.Contains(traffic.ToServer, []byte(text))
				})
			}

			if c.refusal != "" {
				relay.WaitLog(t, c.refusal)
				if names := relay.BinaryLogs(t); len(names) > 0 || seen(user) {
					t.Errorf("the relay logged in; it has %v", names)
				}
			} else {
				harness.EqualFiles(t, c.server, relay)
				if seen("CREATE USER") == c.encrypted {
					t.Errorf("encrypted = %v, want %v", !c.encrypted, c.encrypted)
				}
			}
			if seen(password) || strings.Contains(relay.Log(), password) {
				t.Error("the password is on the wire or in the log")
			}
		})
	}

	t.Run("wrong password, then mended", func(t *testing.T) {
		relay := harness.StartRelay(t, harness.RelayConfig{Upstream: secure.Addr(), User: "late", Password: password})
		relay.WaitLog(t, "Access denied")
		secure.Exec(t, "CREATE USER late IDENTIFIED BY '"+password+"'", "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO late")
		harness.EqualFiles(t, secure, relay)
	})
}

// TestMariaDBIsRefused gives a MySQL server a version string that names MariaDB.
func TestMariaDBIsRefused(t *testing.T) {
	t.Parallel()
	primary := harness.StartMySQL(t, harness.MySQL57)
	version := []byte(primary.Value(t, "SELECT VERSION()"))
	link := harness.StartProxy(t, primary.Addr())
	link.SetTamper(func(_ int, _ int64, chunk []byte) int {
		return copy(chunk, bytes.ReplaceAll(chunk, version, fmt.Appendf(nil, "%-*s", len(version), "10-MariaDB")))
	})
	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: link.Addr(), UpstreamKeys: harness.PlainLink})
	relay.WaitLog(t, "MariaDB")
	if names := relay.BinaryLogs(t); len(names) > 0 {
		t.Errorf("the relay stored %v", names)
	}
}
