package server

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/server/dump"
)

func withTLS(cfg *tls.Config) client.Option {
	return func(c *client.Conn) error { c.SetTLSConfig(cfg); return nil }
}

func with(capability uint32) client.Option {
	return func(c *client.Conn) error { return c.SetCapability(capability) }
}

func dumpCommand(flags dump.Flags, serverID uint32) []byte {
	b := binary.LittleEndian.AppendUint16([]byte{mysql.COM_BINLOG_DUMP, 4, 0, 0, 0}, uint16(flags))
	return binary.LittleEndian.AppendUint32(b, serverID)
}

func (f *fixture) startDump(t *testing.T, name string, serverID uint32, setup ...string) (*wire.Conn, dump.Request) {
	t.Helper()
	conn := f.connect(t, name)
	for _, statement := range setup {
		text(t, conn, statement)
	}
	c := packets(conn)
	check(t, c.Command(dumpCommand(0, serverID)))
	return c, <-f.requests
}

func TestLoginDoesNotTellWhichUsersExist(t *testing.T) {
	f := start(t)
	var refusals []string
	for _, name := range []string{"repl", "nobody"} {
		_, err := f.dial(name, "wrong")
		wantCode(t, err, mysql.ER_ACCESS_DENIED_ERROR)
		refusals = append(refusals, strings.Replace(err.Error(), name, "NAME", 1))
		_, err = f.dial(name, "")
		wantCode(t, err, mysql.ER_ACCESS_DENIED_ERROR)
	}
	if refusals[0] != refusals[1] {
		t.Errorf("the refusals differ: %q", refusals)
	}
	conn, err := f.dial("open", "")
	check(t, err)
	check(t, conn.Close())
	_, err = f.dial("open", "any")
	wantCode(t, err, mysql.ER_ACCESS_DENIED_ERROR)
}

func TestSelfSignedPairLastsAndTLSCanBeRequired(t *testing.T) {
	f := start(t)
	pem, err := os.ReadFile(filepath.Join(f.cfg.DataDir, "server-cert.pem"))
	check(t, err)
	trusted := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	trusted.RootCAs.AppendCertsFromPEM(pem)
	plain := f.connect(t, "repl")

	f.cfg.Server.RequireTLS = true
	check(t, f.Reload(f.cfg))
	if got := text(t, f.connect(t, "repl", withTLS(trusted)), "SHOW STATUS LIKE 'Ssl_version'"); got != "Ssl_version|TLSv1.3" {
		t.Errorf("got %q", got)
	}
	_, err = f.dial("repl", password)
	wantCode(t, err, 3159)
	eventually(t, "the plain connection is closed", func() bool { return plain.Ping() != nil })
}

func TestUpstreamTLSModes(t *testing.T) {
	f, stranger := start(t), start(t)
	ca, wrongCA := filepath.Join(f.cfg.DataDir, "server-cert.pem"), filepath.Join(stranger.cfg.DataDir, "server-cert.pem")
	for _, tc := range []struct {
		mode     conf.TLSMode
		ca, host string
		works    bool
	}{
		{conf.TLSRequired, "", "elsewhere", true},
		{conf.TLSVerifyCA, ca, "elsewhere", true},
		{conf.TLSVerifyCA, wrongCA, "localhost", false},
		{conf.TLSVerifyIdentity, ca, "localhost", true},
		{conf.TLSVerifyIdentity, ca, "elsewhere", false},
		{conf.TLSVerifyIdentity, "", "localhost", false},
	} {
		cfg, err := (&conf.Upstream{TLS: tc.mode, CA: tc.ca}).TLSConfig(tc.host)
		check(t, err)
		conn, err := f.dial("repl", password, withTLS(cfg))
		if err == nil {
			check(t, conn.Close())
		}
		if (err == nil) != tc.works {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}

func TestStatements(t *testing.T) {
	f := start(t)
	for name, options := range map[string][]client.Option{
		"plain": nil, "zlib": {with(mysql.CLIENT_COMPRESS)}, "zstd": {with(mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM)},
	} {
		conn, long := f.connect(t, "repl", options...), strings.Repeat("long ", 1000)
		for statement, want := range map[string]string{
			"SELECT @@server_id, @@GLOBAL.SERVER_UUID":      "4242|22222222-2222-2222-2222-222222222222",
			"SELECT @@relay_source_uuid, @@relay_following": primaryVariables["server_uuid"] + "|ON",
			"SHOW VARIABLES LIKE 'r%p%'":                    "",
			"SHOW BINARY LOG STATUS":                        "",
			"SELECT '" + long + "'":                         long,
		} {
			if got := text(t, conn, statement); got != want {
				t.Errorf("%s: %.50s: got %.80q", name, statement, got)
			}
		}
	}
	conn := f.connect(t, "repl")
	for statement, code := range map[string]uint16{
		"SELECT @@global.rpl_semi_sync_source_enabled": mysql.ER_UNKNOWN_SYSTEM_VARIABLE,
		"SELECT * FROM shop.orders":                    mysql.ER_NOT_SUPPORTED_YET,
		"RESET MASTER":                                 mysql.ER_NOT_SUPPORTED_YET,
		"SELEC 1":                                      mysql.ER_PARSE_ERROR,
		"SELECT 1; SELECT 2":                           mysql.ER_PARSE_ERROR,
		" ":                                            mysql.ER_EMPTY_QUERY,
	} {
		_, err := conn.Execute(statement)
		wantCode(t, err, code)
		if got := text(t, conn, "SHOW WARNINGS"); !strings.HasPrefix(got, fmt.Sprint("Error|", code)) {
			t.Errorf("%s: SHOW WARNINGS gives %q", statement, got)
		}
	}
}

func TestSeveralStatementsAndPreparedOnes(t *testing.T) {
	conn := start(t).connect(t, "repl", with(mysql.CLIENT_MULTI_STATEMENTS))
	var results int
	_, err := conn.ExecuteMultiple("SET @a = ';'; SELECT @a; /* ; */ SET @b = 2; -- end", func(_ *mysql.Result, err error) {
		check(t, err)
		results++
	})
	if check(t, err); results != 3 {
		t.Errorf("got %d results, want 3", results)
	}
	id := primaryVariables["server_uuid"]
	got := text(t, conn, "SELECT GTID_SUBTRACT(?, ?), ? + @b, ?, ?, @a, TIMEDIFF('2027-01-01', '2027-01-02 01:00:00')", id+":1-9", id+":3", -5, nil, 1.5)
	if want := id + ":1-2:4-9|-3|NULL|1.5|;|-25:00:00"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBeforeThePrimaryIsReached(t *testing.T) {
	f := start(t, func(l *Limits) { l.FirstContact = time.Hour })
	f.variables.Store(new(map[string]string))
	replica := f.connect(t, "repl", func(c *client.Conn) error {
		c.SetAttributes(map[string]string{"_client_role": "binary_log_listener"})
		return nil
	})
	text(t, replica, "SET NAMES utf8mb4")
	if got := text(t, replica, "SELECT 1, @@server_id"); got != "1|4242" {
		t.Errorf("got %q", got)
	}
	time.AfterFunc(50*time.Millisecond, func() { f.variables.Store(&primaryVariables) })
	if got := text(t, replica, "SELECT @@GLOBAL.GTID_MODE"); got != "ON" {
		t.Errorf("got %q", got)
	}

	impatient := start(t, func(l *Limits) { l.FirstContact = time.Millisecond })
	impatient.variables.Store(new(map[string]string))
	for _, statement := range []string{"SET @c = @@global.binlog_checksum", "SHOW VARIABLES LIKE 'binlog_checksum'"} {
		_, err := impatient.connect(t, "repl").Execute(statement)
		wantCode(t, err, mysql.ER_SERVER_SHUTDOWN)
	}
}

func TestDumpTakesSessionSettings(t *testing.T) {
	_, req := start(t).startDump(t, "repl", 7,
		"SET @master_heartbeat_period= 30000001024, @source_binlog_checksum = @@global.binlog_checksum, @relay_mirror = 'any'",
		"set net_write_timeout=7200")
	if req.Heartbeat != 30000001024 || req.Checksum != "CRC32" || req.Mirror != "any" || req.WriteTimeout != 2*time.Hour {
		t.Errorf("got %+v", req)
	}
}

func TestNewerDumpOfTheSameReplicaWins(t *testing.T) {
	f := start(t)
	byUUID, _ := f.startDump(t, "repl", 7, "SET @slave_uuid = 'a'")
	byID, _ := f.startDump(t, "repl", 7)
	f.startDump(t, "repl", 7, "SET @replica_uuid = 'b'")
	f.startDump(t, "other", 7, "SET @replica_uuid = 'a'")
	for _, session := range f.allSessions() {
		if session.ctx.Err() != nil {
			t.Fatal("a dump was ended by one that differs in uuid or user")
		}
	}
	f.startDump(t, "repl", 8, "SET @replica_uuid = 'A'")
	f.startDump(t, "repl", 7)
	for _, older := range []*wire.Conn{byUUID, byID} {
		if code := errorCode(t, older); code != mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG {
			t.Errorf("got error %d, want 1236", code)
		}
	}
}

func TestKillAndProcessList(t *testing.T) {
	f := start(t)
	mine, spare, other, dba := f.connect(t, "repl"), f.connect(t, "repl"), f.connect(t, "other"), f.connect(t, "dba")
	for conn, want := range map[*client.Conn]int{mine: 2, other: 1, dba: 4} {
		if got := text(t, conn, "SHOW PROCESSLIST"); strings.Count(got, "127.0.0.1") != want {
			t.Errorf("got %q, want %d rows", got, want)
		}
	}
	_, err := other.Execute(fmt.Sprint("KILL ", spare.GetConnectionID()))
	wantCode(t, err, mysql.ER_KILL_DENIED_ERROR)
	_, err = mine.Execute("KILL 0")
	wantCode(t, err, mysql.ER_NO_SUCH_THREAD)
	text(t, mine, fmt.Sprint("KILL QUERY ", spare.GetConnectionID()))
	check(t, spare.Ping())
	text(t, mine, fmt.Sprint("KILL CONNECTION ", spare.GetConnectionID()))
	text(t, dba, fmt.Sprint("kill ", other.GetConnectionID()))
	_, err = mine.Execute("KILL CONNECTION_ID()")
	wantCode(t, err, mysql.ER_QUERY_INTERRUPTED)
	eventually(t, "only the DBA is left", func() bool { return len(f.allSessions()) == 1 })
}

func TestReloadDisconnectsOnlyThoseWhoLostRights(t *testing.T) {
	f := start(t)
	kept, demoted := f.connect(t, "repl"), f.connect(t, "dba")
	removed, _ := f.startDump(t, "other", 7)
	f.cfg.Users = map[string]conf.User{"repl": {Credential: conf.Credential{Password: conf.NewSecret("new")}}, "dba": user(false)}
	check(t, f.Reload(f.cfg))
	if _, err := removed.ReadPacket(100); err == nil {
		t.Error("the removed user's dump goes on")
	}
	eventually(t, "the former admin is disconnected", func() bool { return demoted.Ping() != nil })
	check(t, kept.Ping())
	_, err := f.dial("repl", password)
	wantCode(t, err, mysql.ER_ACCESS_DENIED_ERROR)

	f.cfg.Server = conf.Server{Cert: "missing.pem", Key: "missing.pem"}
	if f.cfg.Users = nil; f.Reload(f.cfg) == nil {
		t.Error("a missing certificate was accepted")
	}
	check(t, kept.Ping())
}

// greeted connects and reads the greeting.
func (f *fixture) greeted(t *testing.T) (*wire.Conn, uint16) {
	t.Helper()
	socket, err := net.Dial("tcp", f.address)
	check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	conn := wire.NewConn(socket)
	return conn, errorCode(t, conn)
}

func TestLimits(t *testing.T) {
	f := start(t, func(l *Limits) { l.Connections, l.Logins, l.CommandSize, l.LoginTime = 3, 1, 1000, time.Hour })
	first := f.connect(t, "repl")
	eventually(t, "the login is over", func() bool { return first.Ping() == nil })
	silent, _ := f.greeted(t)
	if _, code := f.greeted(t); code != mysql.ER_CON_COUNT_ERROR {
		t.Errorf("a second login at once: got error %d", code)
	}
	check(t, silent.Close())
	eventually(t, "its place is free", func() bool { return len(f.allSessions()) == 1 })
	check(t, f.connect(t, "repl").Ping())
	check(t, f.connect(t, "repl").Ping())
	_, err := f.dial("repl", password)
	if err == nil || !strings.Contains(err.Error(), "Too many connections") {
		t.Errorf("a fourth connection: got %v", err)
	}
	_, err = first.Execute("SELECT '" + strings.Repeat("x", 4<<20) + "'")
	wantCode(t, err, mysql.ER_NET_PACKET_TOO_LARGE)

	slow, _ := start(t, func(l *Limits) { l.LoginTime = 20 * time.Millisecond }).greeted(t)
	if _, err := slow.ReadPacket(100); err == nil {
		t.Error("a silent client was not dropped")
	}
}

func TestLinksToThePrimaryCountAsConnections(t *testing.T) {
	f := start(t, func(l *Limits) { l.Connections = 2 })
	f.cfg.Users["cdc"] = conf.User{Credential: user(false).Credential, Proxy: &conf.Account{}}
	check(t, f.Reload(f.cfg))
	conn := f.connect(t, "cdc")
	_, err := conn.Execute("SHOW TABLES")
	wantCode(t, err, mysql.ER_CONNECT_TO_FOREIGN_DATA_SOURCE)
	f.connect(t, "repl") // the failed link has given its place back
	_, err = conn.Execute("SHOW TABLES")
	wantCode(t, err, mysql.ER_CON_COUNT_ERROR)
}

func TestBadPackets(t *testing.T) {
	f := start(t)
	for name, raw := range map[string][]byte{
		"oversized": {0xff, 0xff, 0xff, 1}, "truncated": {3, 0, 0, 1, 1, 2, 3}, "HTTP": []byte("GET / HTTP/1.1\r\n\r\n"),
	} {
		conn, _ := f.greeted(t)
		_, err := conn.Socket().Write(raw)
		check(t, err)
		if reply, _ := io.ReadAll(conn.Socket()); !bytes.Contains(reply, []byte("Bad handshake")) {
			t.Errorf("%s login: got %q", name, reply)
		}
	}
	conn := packets(f.connect(t, "repl"))
	for _, tc := range []struct {
		command []byte
		code    uint16
	}{
		{nil, mysql.ER_MALFORMED_PACKET},
		{[]byte{mysql.COM_BINLOG_DUMP_GTID, 1}, mysql.ER_MALFORMED_PACKET},
		{[]byte{mysql.COM_REGISTER_SLAVE, 1, 0, 0, 0, 200}, mysql.ER_MALFORMED_PACKET},
		{[]byte{mysql.COM_STMT_EXECUTE, 1, 0, 0, 0}, mysql.ER_UNKNOWN_STMT_HANDLER},
		{[]byte{mysql.COM_SHUTDOWN}, mysql.ER_UNKNOWN_COM_ERROR},
		{[]byte{mysql.COM_PING}, 0},
	} {
		check(t, conn.Command(tc.command))
		if code := errorCode(t, conn); code != tc.code {
			t.Errorf("command %v: got error %d, want %d", tc.command, code, tc.code)
		}
	}
}

func TestNothingLeaksAfterTenThousandConnections(t *testing.T) {
	f := start(t)
	descriptors := func() int {
		entries, err := os.ReadDir("/dev/fd")
		check(t, err)
		return len(entries)
	}
	files, goroutines := descriptors(), runtime.NumGoroutine()
	for i := range 10_000 {
		secret := password
		if i%5 == 0 {
			secret = "wrong"
		}
		conn, err := f.dial("repl", secret)
		if i%5 == 0 {
			wantCode(t, err, mysql.ER_ACCESS_DENIED_ERROR)
			continue
		}
		check(t, err)
		switch i % 5 {
		case 1:
			text(t, conn, "SELECT 1")
		case 2:
			check(t, packets(conn).Command(dumpCommand(dump.NonBlocking, uint32(i))))
		case 3:
			_, _ = conn.Write([]byte{9, 0, 0, 0, mysql.COM_QUERY}) // half a packet
		}
		check(t, conn.Close())
	}
	eventually(t, "all is released", func() bool {
		return len(f.allSessions()) == 0 && descriptors() <= files && runtime.NumGoroutine() <= goroutines
	})
	if f.mu.Lock(); len(f.dumps) != 0 || f.logins != 0 {
		t.Errorf("%d dumps and %d logins are left", len(f.dumps), f.logins)
	}
	f.mu.Unlock()
}

func FuzzCommand(f *testing.F) {
	for _, seed := range []string{
		"\x03SELECT @@version_comment LIMIT 1", "\x03KILL 5; SHOW BINLOG EVENTS", "\x16SELECT ?", "\x15\x01\x00\x00\x00\x01h\x00\x00\x01\x00",
		"\x17\x01\x00\x00\x40\x00\x01\x00\x00\x00\x00\x01\xfd\x00\x01a", "\x17\x01\x00\x00\x40\x00\x01\x00\x00\x00\x00\x01\x0c\x00\x01a",
		"\x02db", "\x0c\x01\x00\x00\x00", "\x1b\x00\x00", "\x1f", "\x09",
	} {
		f.Add([]byte(seed))
	}
	server := start(f)
	f.Fuzz(func(t *testing.T, command []byte) {
		conn := server.connect(t, "repl")
		_, err := conn.Prepare("SELECT ?")
		check(t, err)
		if len(command) > 0 && (command[0] == mysql.COM_BINLOG_DUMP || command[0] == mysql.COM_BINLOG_DUMP_GTID) {
			command = append([]byte{mysql.COM_PING}, command...) // a dump would not end
		}
		c := packets(conn)
		check(t, c.Command(command))
		_ = c.Command([]byte{mysql.COM_QUIT}) // the command may have closed the connection
		_, _ = io.Copy(io.Discard, c.Socket())
		if panics := server.logged.FilterMessage("a session panicked").All(); len(panics) > 0 {
			t.Fatal(panics[0].ContextMap())
		}
	})
}
