package conf

import (
	"fmt"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// PasswordEnv holds the upstream password when the configuration gives none.
const PasswordEnv = "RELAY_UPSTREAM_PASSWORD" //nolint:gosec // the name of a variable

// validate checks what types cannot, and completes cfg.
func (c *checker) validate(cfg *Config) {
	if cfg.DataDir == "" {
		c.fail("data_dir", "is empty; name a folder, or leave the key out")
	}
	cfg.DataDir = c.abs(cfg.DataDir)
	if _, given := c.places["server_id"]; given && cfg.ServerID == 0 {
		c.fail("server_id", "must not be 0; leave it out to have one chosen")
	}
	c.upstream(&cfg.Upstream)
	if cfg.Archive != nil {
		c.archive(cfg.Archive)
	}
	c.listen("server.listen", cfg.Server.Listen)
	c.pair("server", &cfg.Server.Cert, &cfg.Server.Key)
	if cfg.HTTP.Listen != "" {
		c.listen("http.listen", cfg.HTTP.Listen)
	}
	c.users(cfg)
	c.filters(cfg)
}

var binlogName = regexp.MustCompile(`^[^/\\]+\.\d+$`)

func (c *checker) upstream(u *Upstream) {
	if len(u.Addresses) == 0 {
		c.fail("upstream.addresses", `is required, as in addresses = ["db1:3306"] under [upstream]`)
	}
	for i, address := range u.Addresses {
		var err error
		if u.Addresses[i], err = ParseAddress(address); err != nil {
			c.fail("upstream.addresses."+strconv.Itoa(i), "%v", err)
		}
	}
	if u.User == "" {
		c.fail("upstream.user", "is required: an account on the primary with REPLICATION SLAVE and REPLICATION CLIENT")
	}
	if !c.secret("upstream.password", &u.Password, u.PasswordFile, u.PasswordEnv) && !c.skipSecrets {
		if u.Password = NewSecret(os.Getenv(PasswordEnv)); u.Password.Reveal() == "" {
			c.fail("upstream.password", "is required; set %s, or one of password, password_file and password_env under [upstream]", PasswordEnv)
		}
	}
	if u.Start != StartEarliest && u.Start != StartLatest && !binlogName.MatchString(u.Start) {
		c.fail("upstream.start", `%q must be "earliest", "latest" or a file name such as "binlog.000042"`, u.Start)
	}
	c.upstreamTLS(u)
}

func (c *checker) upstreamTLS(u *Upstream) {
	u.CA = c.abs(u.CA)
	paired := c.pair("upstream", &u.Cert, &u.Key)
	switch {
	case u.TLS == TLSVerifyCA && u.CA == "":
		c.fail("upstream.tls", "verify_ca needs ca, the file with the certificate that signed the primary's")
	case u.CA != "" && u.TLS != TLSVerifyCA && u.TLS != TLSVerifyIdentity:
		c.fail("upstream.ca", `would not be checked with tls = %q; set tls = "verify_ca" or "verify_identity"`, u.TLS)
	case u.Cert != "" && u.TLS == TLSDisabled:
		c.fail("upstream.cert", `would not be used with tls = "disabled"`)
	case paired && !c.skipSecrets:
		if _, err := u.TLSConfig(""); err != nil {
			c.fail("upstream.ca", "%v", err)
		}
	}
}

// pair resolves and tries a table's cert and key, and reports whether they are in order.
func (c *checker) pair(table string, cert, key *string) bool {
	*cert, *key = c.abs(*cert), c.abs(*key)
	before := len(c.problems)
	switch {
	case *cert != "" && *key == "":
		c.fail(table+".cert", "needs key too")
	case *cert == "" && *key != "":
		c.fail(table+".key", "needs cert too")
	case *cert != "" && !c.skipSecrets:
		if _, err := loadPair(*cert, *key); err != nil {
			c.fail(table+".cert", "%v", err)
		}
	}
	return len(c.problems) == before
}

func (c *checker) listen(key, address string) {
	_, port, err := net.SplitHostPort(address)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		c.fail(key, `%q must be host:port, such as "127.0.0.1:3307", or ":3307" for every interface`, address)
	}
}

func (c *checker) users(cfg *Config) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Users)) {
		user := cfg.Users[name]
		if name == "" {
			c.fail("users", "has a user without a name")
		}
		c.credential("users."+name, &user.Credential)
		if user.Proxy != nil {
			c.proxy("users."+name+".proxy", user.Proxy, cfg.Upstream.User)
		}
		cfg.Users[name] = user
	}
	if len(cfg.Users) == 0 {
		cfg.Users = map[string]User{cfg.Upstream.User: {Credential: cfg.Upstream.Credential}}
	}
}

func (c *checker) proxy(table string, account *Account, replicationUser string) {
	switch account.User {
	case "":
		c.fail(table, `has no user; write proxy = { user = "NAME", password = "..." }`)
	case replicationUser:
		c.fail(table+".user", "is the replication account, which never runs clients' statements; create another account on the primary")
	}
	c.credential(table, &account.Credential)
}

// ParseAddress checks the address of a MySQL server and adds port 3306 if it has none.
func ParseAddress(address string) (string, error) {
	// A URL or DSN may hold a password, so this message does not repeat it.
	if strings.ContainsAny(address, "/@") {
		return "", fmt.Errorf("must be host:port, such as %q, not a URL or a socket", "db1:3306")
	}
	address = strings.TrimSpace(address)
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port, err = net.SplitHostPort(address + ":3306")
	}
	number, badPort := strconv.ParseUint(port, 10, 16)
	if err != nil || badPort != nil || number == 0 || host == "" || strings.ContainsAny(host, " \t,;") {
		return "", fmt.Errorf(`%q must be one host:port, such as "db1:3306" or "[::1]:3306"`, address)
	}
	return net.JoinHostPort(host, port), nil
}
