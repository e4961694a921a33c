package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/upstream"
)

// source is one address that the relay's account could log in to.
type source struct {
	upstream.Probe

	address string
	conn    *upstream.Conn
}

func (c *checker) addresses(ctx context.Context) {
	up := &c.cfg.Upstream
	var live []string
	var primary *source
	for _, address := range up.Addresses {
		s, err := c.reach(ctx, address)
		if err != nil {
			c.unreachable(address, err)
			continue
		}
		defer s.conn.Quit()
		c.grants(s)
		c.settings(s)
		if s.Live && !s.IsRelay {
			live = append(live, address)
		}
		if primary == nil || s.Live && !primary.Live {
			primary = s
		}
	}
	if primary == nil {
		return
	}
	switch {
	case len(live) > 1:
		c.fail("%s are all writable, so the relay cannot tell which is the primary\nSET GLOBAL read_only = ON on all but one.", strings.Join(live, " and "))
	case !primary.Live && len(up.Addresses) > 1:
		c.warn("none of upstream.addresses is writable\nThe relay waits for one that is.")
	}
	c.files(primary)
	c.filters(primary)
	c.proxies(ctx, primary)
}

func (c *checker) reach(ctx context.Context, address string) (s *source, err error) {
	up := &c.cfg.Upstream
	s = &source{address: address}
	if s.Probe, err = upstream.ProbeServer(ctx, up, address); err != nil {
		return nil, err
	}
	if s.conn, err = upstream.Connect(ctx, up, address, up.Account); err != nil {
		return nil, err
	}
	link := "without TLS"
	if rows, _ := s.conn.Query("SHOW SESSION STATUS LIKE 'Ssl_version'"); len(rows) == 1 && rows[0][1] != "" {
		link = "over " + rows[0][1]
	}
	c.ok("%s: logged in to MySQL %s as %s, %s", address, s.Variables["version"], up.User, link)
	return s, nil
}

func (c *checker) unreachable(address string, err error) {
	mend := ""
	if _, failed := errors.AsType[*net.OpError](err); failed {
		mend = "\nCheck upstream.addresses, that the server runs, and its bind_address and firewall."
	} else if denied, ok := errors.AsType[*mysql.MyError](err); ok && (denied.Code == mysql.ER_ACCESS_DENIED_ERROR || denied.Code == mysql.ER_PLUGIN_IS_NOT_LOADED) {
		// MySQL 8.4 may answer an unknown user with the second of these.
		account := accountName(c.cfg.Upstream.User, "%")
		mend = fmt.Sprintf("\nIf it has no account yet: CREATE USER %s IDENTIFIED BY '...'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s;", account)
	}
	c.fail("%s: %v%s", address, err, mend)
}

func accountName(user, host string) string {
	return "'" + mysql.Escape(user) + "'@'" + mysql.Escape(host) + "'"
}

// grants tries what the relay will do, which also covers roles.
func (c *checker) grants(s *source) {
	account := accountName(c.cfg.Upstream.User, "%")
	if rows, _ := s.conn.Query("SELECT CURRENT_USER()"); len(rows) == 1 {
		if at := strings.LastIndexByte(rows[0][0], '@'); at >= 0 {
			account = accountName(rows[0][0][:at], rows[0][0][at+1:])
		}
	}
	switch refusal, _ := errors.AsType[*mysql.MyError](s.DumpError); {
	case s.DumpError == nil:
		c.ok("%s: the account can read the binary log", s.address)
	case refusal != nil && refusal.Code == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR:
		c.fail("%s: the account may not read the binary log\nGRANT REPLICATION SLAVE ON *.* TO %s;", s.address, account)
	default:
		c.fail("%s: cannot read the binary log: %v", s.address, s.DumpError)
	}
	if _, err := s.conn.Query("SHOW BINARY LOGS"); err != nil {
		report, loss := c.warn, "the relay cannot measure its lag in bytes"
		if c.cfg.Upstream.Start == conf.StartLatest && c.lastFile == "" {
			report, loss = c.fail, `start = "latest" cannot work`
		}
		report("%s: the account may not list the log's files, so %s\nGRANT REPLICATION CLIENT ON *.* TO %s;", s.address, loss, account)
	}
}

func (c *checker) settings(s *source) {
	up, v := &c.cfg.Upstream, s.Variables
	if id := cmp.Or(binlog.ServerID(c.cfg.ServerID), c.identity.ServerID); id != 0 && v["server_id"] == fmt.Sprint(id) {
		c.fail("%s has server_id %d, as the relay does\nGive the relay another server_id.", s.address, id)
	}
	if v["gtid_mode"] != "ON" {
		report := c.warn
		if len(up.Addresses) > 1 {
			report = c.fail
		}
		report("%s has no GTIDs, so replicas must follow by position, and the relay cannot go on with another primary\nSet gtid_mode = ON and enforce_gtid_consistency = ON.", s.address)
	}
	if v["binlog_checksum"] == "NONE" {
		c.warn("%s writes no checksums, so damage to an event can go unseen\nSET GLOBAL binlog_checksum = CRC32;", s.address)
	}
	if (!s.Live || len(up.Addresses) > 1) && cmp.Or(v["log_replica_updates"], v["log_slave_updates"]) == "OFF" {
		c.fail("%s does not log what it replicates, so its binary log is incomplete\nRestart it with log_replica_updates = ON (before 8.0.26: log_slave_updates).", s.address)
	}
	if up.Compression == conf.Zstd && !strings.Contains(v["protocol_compression_algorithms"], "zstd") {
		c.warn("%s does not offer zstd, so the relay will use zlib if it can\nSet upstream.compression = \"zlib\", or add zstd to its protocol_compression_algorithms.", s.address)
	}
	if up.SemiSync {
		c.semiSync(s)
	}
}

func (c *checker) semiSync(s *source) {
	word := "source"
	if s.Variables["rpl_semi_sync_master_enabled"] != "" || !binlog.VersionAtLeast(s.Variables["version"], 8, 0, 26) {
		word = "master"
	}
	enable := fmt.Sprintf("SET GLOBAL rpl_semi_sync_%s_enabled = ON;", word)
	switch {
	case s.IsRelay:
		c.warn("%s is a relay, which takes no acknowledgements\nSet semi_sync only on relays that follow a mysqld.", s.address)
	case !s.OffersSemiSync:
		c.fail("semi_sync is set, but %s has no semi-sync plugin\nINSTALL PLUGIN rpl_semi_sync_%s SONAME 'semisync_%[2]s.so'; %s", s.address, word, enable)
	case s.Variables["rpl_semi_sync_"+word+"_enabled"] != "ON":
		c.warn("semi-sync is switched off on %s, so commits do not wait for the relay\n%s", s.address, enable)
	default:
		c.ok("%s: semi-sync is on", s.address)
	}
}

// files checks that the primary has the file with which the relay will begin.
func (c *checker) files(s *source) {
	rows, err := s.conn.Query("SHOW BINARY LOGS")
	lacks := func(name string) bool {
		return !slices.ContainsFunc(rows, func(row []string) bool { return row[0] == name })
	}
	switch start := c.cfg.Upstream.Start; {
	case err != nil || len(rows) == 0:
	case c.lastFile != "" && lacks(c.lastFile):
		c.warn("the stored log ends in %s, which %s does not have\nThe relay goes on only if GTIDs prove that nothing is missing; see docs/failover.md.", c.lastFile, s.address)
	case c.lastFile == "" && start != conf.StartEarliest && start != conf.StartLatest && lacks(start):
		c.fail("upstream.start names %s, which %s does not have\nIt has %s to %s.", start, s.address, rows[0][0], rows[len(rows)-1][0])
	}
}
