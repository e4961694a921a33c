package clients

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/integration/harness"
)

func wantRow(t *testing.T, s harness.Session, query string, want ...string) {
	t.Helper()
	if got := s.Query(t, query).Rows; len(got) != 1 || !slices.Equal(got[0], want) {
		t.Errorf("%s: got %.200q, want %q", query, got, want)
	}
}

func wantError(t *testing.T, s harness.Session, query string, code int, parts ...string) {
	t.Helper()
	if _, err := s.TryQuery(query); harness.ErrorCode(err) != code || !harness.ContainsAll(err.Error(), parts...) {
		t.Errorf("%s: got %v, want error %d with %q", query, err, code, parts)
	}
}

func (s *site) waitLinks(t *testing.T, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := s.primary.Value(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'wide'"); got != want {
			return fmt.Errorf("the proxy account has %s connections, want %s", got, want)
		}
		return nil
	})
}

func (s *site) proxy(t *testing.T) {
	wantError(t, s.relay.Connect(t), "SHOW CREATE TABLE shop.orders", 1235, "proxy = {", "[users.plain]")

	t.Run("connects only when needed", func(t *testing.T) {
		s.waitLinks(t, "0")
		session := s.cdc.Connect(t)
		session.Exec(t, "SET @a = 5", "SELECT 1", "SHOW BINARY LOGS")
		s.waitLinks(t, "0")
		wantRow(t, session, "SELECT @a, CURRENT_USER() FROM (SELECT 1) t", "5", "wide@%")
		wantRow(t, s.cdc.Connect(t), "SELECT @a FROM (SELECT 1) t", harness.Null)
		s.waitLinks(t, "2")
	})
	t.Run("one session", func(t *testing.T) {
		s.waitLinks(t, "0")
		session := s.cdc.Connect(t)
		harness.Check(t, session.UseDB("shop"))
		wantError(t, session, "SET time_zone = 'nowhere'", 1298)
		session.Exec(t, "SET NAMES latin1", "BEGIN", "INSERT INTO orders (note) VALUES ('\xe9')", "SELECT HEX(note) INTO @hex FROM orders WHERE id = LAST_INSERT_ID()")
		wantRow(t, session, "SELECT @hex, DATABASE()", "C3A9", "shop")
		wantRow(t, session, "SELECT @@server_id", s.relay.Value(t, "SELECT @@server_id"))
		session.Exec(t, "SET @id = @@server_id")
		wantRow(t, session, "SELECT @id > 0", "1")
		if !session.IsInTransaction() {
			t.Error("the relay's own answer lost the transaction's flag")
		}
		session.Exec(t, "ROLLBACK", "SELECT 1/0")
		wantRow(t, session, "SHOW WARNINGS", "Warning", "1365", "Division by 0")
		wantRow(t, session, "SELECT @@warning_count", "1")
		wantError(t, session, "KILL 4000000000", 1094)
		wantRow(t, session, "SELECT @@error_count", "1")
		wantError(t, session, "SELECT * FROM missing", 1146)
		wantError(t, session, "SELECT @@global.rpl_semi_sync_source_enabled", 1193)
	})
	t.Run("large and prepared", s.largeAndPrepared)
	t.Run("never KILL", s.neverKill)
	t.Run("nor in disguise", s.disguised)
	t.Run("nor among comments", s.killAmongComments)
	t.Run("cut as the primary would", s.cutInAnyDialect)
}

// disguised tries settings under which the primary reads a statement otherwise than the relay does.
func (s *site) disguised(t *testing.T) {
	for _, tc := range []struct {
		setting, statement string
		code               int
	}{
		{"NAMES latin1", "KILL\xa0ID", 1094},
		{"NAMES latin2", "KILL\xa0ID", 1064},
		{"NAMES latin1", "--\xa0\nKILL ID", 1064},
		{"NAMES latin2", "STOP \xa0REPLICA", 1064},
		{"NAMES latin1", "SHOW BINARY --\xa0\nLOGS", 1064},
		{"NAMES latin2", "PREPARE s FROM 'KILL\xa0ID'", 1064},
		{"character_set_results = utf16", "PREPARE s FROM 'KILL ID'", 1295},
		{"character_set_results = NULL, @k = CONVERT('KILL ID' USING utf32)", "PREPARE s FROM @'k'", 1295},
		{"sql_mode = TRIM('ANSI_QUOTES'), @k = 'KILL ID'", `PREPARE "\" FROM @k -- " FROM 'DO 1'`, 1064},
	} {
		bystander, session := s.primary.Connect(t), s.cdc.Connect(t)
		aim := strings.NewReplacer("ID", fmt.Sprint(bystander.GetConnectionID())).Replace
		session.Exec(t, aim("SET "+tc.setting))
		wantError(t, session, aim(tc.statement), tc.code)
		wantError(t, session, "EXECUTE s", 1243)
		harness.Check(t, bystander.Ping())
	}
	session := s.cdc.Connect(t)
	session.Exec(t, "SET sql_select_limit = 0, @`a b` = 'DO 1'", "/*!50000 PREPARE `s 1` FROM @`a b` */ -- fine", "EXECUTE `s 1`")
}

// killAmongComments puts random pieces of comments and quotes before a KILL, and
// has the primary count those that it takes for one.
func (s *site) killAmongComments(t *testing.T) {
	pieces := []string{
		"/*", "*/", "*/", "/*!", "/*!50000", "/*!99999", "/*!080000", "/*!800000", "/*!5", "/*+", "/*M!", "/*T!", "#", "--", "-- ",
		"\n", "\r", " ", "\x00", "\v", "\x7f", "\xa0", "\x81", "'", `"`, "`", `\`, ";", "(", "DO 1", "SELECT 1 ",
	}
	killsThrough := func(e harness.Endpoint) bool {
		const count = "SHOW GLOBAL STATUS LIKE 'Com_kill'"
		random, before := rand.New(rand.NewPCG(1, 2)), s.primary.Query(t, count).Column(1)
		for _, names := range []string{"utf8mb4", "latin1", "sjis"} {
			session := e.Connect(t)
			session.Exec(t, "SET NAMES "+names)
			for range 1000 {
				text := "KILL 4000000000"
				for range 1 + random.IntN(5) {
					text = pieces[random.IntN(len(pieces))] + text
				}
				_, _ = session.Execute(text) // nearly all are mistakes
			}
			harness.Check(t, session.Ping())
		}
		return !slices.Equal(before, s.primary.Query(t, count).Column(1))
	}
	if direct, proxied := killsThrough(s.primary.Endpoint), killsThrough(s.cdc); !direct || proxied {
		t.Errorf("the primary saw a KILL: %t when asked itself, %t through the relay", direct, proxied)
	}
}

// cutInAnyDialect has strings end in a backslash. A cut at the semicolon after one would lose the WHERE.
func (s *site) cutInAnyDialect(t *testing.T) {
	for setting, value := range map[string]string{
		"sql_mode = NO_BACKSLASH_ESCAPES":                  `'\'`,
		"sql_mode = REPLACE('NO_BACKSLASH_ESCAPES', 1, 1)": `'\'`,
		"NAMES sjis":      "'\x95\\'",
		"sql_mode = ANSI": `1 AS "\"`,
	} {
		got, err := s.several(t, fmt.Sprintf("SET %s; SELECT 'all', %s FROM (SELECT 1) t -- %s;\nWHERE FALSE; SELECT 'next'", setting, value, value[len(value)-1:]))
		if want := []string{"", "next"}; !slices.Equal(got, want) || err != nil {
			t.Errorf("with %s: got %q, %v; want %q", setting, got, err, want)
		}
	}
}

// verbatimStrings requires that a driver learns at login how the primary wants values escaped.
func (s *site) verbatimStrings(t *testing.T) {
	s.primary.Exec(t, "SET GLOBAL sql_mode = NO_BACKSLASH_ESCAPES")
	defer s.primary.Exec(t, "SET GLOBAL sql_mode = DEFAULT")
	harness.WaitTrue(t, "the relay's copy", func() bool { return s.relay.Value(t, "SELECT @@global.sql_mode") == "NO_BACKSLASH_ESCAPES" })
	for _, user := range []harness.Endpoint{s.relay.Endpoint, s.cdc} {
		session := user.Connect(t)
		if status := session.StatusString(); !strings.Contains(status, "NO_BACKSLASH") {
			t.Errorf("%s logs in with %s", user.User, status)
		}
		wantRow(t, session, `SELECT 'a\n\'`, `a\n\`)
	}
}

func (s *site) largeAndPrepared(t *testing.T) {
	session := s.cdc.Connect(t)
	for _, size := range []int{1<<24 - 5, 1<<24 - 4, 40 << 20} { // the first fills a packet exactly
		if got := session.Query(t, fmt.Sprintf("SELECT REPEAT('a', %d)", size)).Rows[0][0]; len(got) != size {
			t.Errorf("got %d bytes, want %d", len(got), size)
		}
	}
	const pastOwnLimit = 20 << 20
	wantRow(t, session, "SELECT LENGTH('"+strings.Repeat("a", pastOwnLimit)+"') FROM (SELECT 1) t", fmt.Sprint(pastOwnLimit))
	result, err := session.Execute("SELECT column_name, ? + 1 FROM information_schema.columns WHERE table_schema = ? AND table_name = 'orders' ORDER BY ordinal_position", 41, "shop")
	harness.Check(t, err)
	name, _ := result.GetString(1, 0)
	if sum, _ := result.GetInt(1, 1); name != "note" || sum != 42 {
		t.Errorf("a prepared statement gave %q, %d", name, sum)
	}
	s.primary.Exec(t, "CREATE PROCEDURE shop.two() BEGIN SELECT 1; SELECT 2; END")
	defer s.primary.Exec(t, "DROP PROCEDURE shop.two")
	got, err := s.several(t, "SHOW CREATE TABLE shop.orders; SELECT @@server_uuid; CALL shop.two(); SELECT 3 FROM missing.t; SELECT 4")
	if want := []string{"orders", s.relay.Value(t, "SELECT @@server_uuid"), "1", "2"}; !slices.Equal(got, want) || harness.ErrorCode(err) != 1049 {
		t.Errorf("several statements gave %q, %v; want %q and error 1049", got, err, want)
	}
}

// several sends statements in one command, and returns the first value of each result set.
func (s *site) several(t *testing.T, statements string) (values []string, failure error) {
	t.Helper()
	conn, err := client.Connect(s.cdc.Addr(), s.cdc.User, s.cdc.Password, "", func(c *client.Conn) error {
		_ = c.SetCapability(mysql.CLIENT_MULTI_RESULTS)
		return c.SetCapability(mysql.CLIENT_MULTI_STATEMENTS)
	})
	harness.Check(t, err)
	defer conn.Close()
	_, err = conn.ExecuteMultiple(statements, func(result *mysql.Result, err error) {
		if failure = err; err == nil && result.HasResultset() {
			value, _ := result.GetString(0, 0)
			values = append(values, strings.Clone(value))
		}
	})
	harness.Check(t, err)
	return values, failure
}

func (s *site) neverKill(t *testing.T) {
	bystander, session := s.primary.Connect(t), s.cdc.Connect(t)
	kill := fmt.Sprint("KILL ", bystander.GetConnectionID())
	session.Exec(t, "SELECT * FROM shop.orders", "SET @kill = '"+kill+"'", "PREPARE fine FROM 'SELECT 7 FROM (SELECT 1) t'")
	wantRow(t, session, "EXECUTE fine", "7")
	for statement, code := range map[string]int{
		kill: 1094, "/* first */ /*!50000 " + kill + " */": 1094, "PREPARE s FROM '" + kill + "'": 1295, "PREPARE s FROM @kill": 1295,
		"/*!99999 /* a */ DO */ " + kill: 1094, "DO 1; " + kill: 1064, "RESET BINARY LOGS AND GTIDS": 1235, "SHUTDOWN": 1235, "PURGE BINARY LOGS BEFORE NOW()": 1227,
	} {
		wantError(t, session, statement, code)
	}
	if _, err := s.several(t, "SELECT * FROM (SELECT 1) t; "+kill); harness.ErrorCode(err) != 1094 {
		t.Errorf("KILL behind another statement: got %v", err)
	}
	if _, err := session.Execute("KILL ?", bystander.GetConnectionID()); harness.ErrorCode(err) != 1094 {
		t.Errorf("a prepared KILL: got %v", err)
	}
	harness.Check(t, bystander.Ping())

	const resetLogs = 0x80
	session.ResetSequence()
	harness.Check(t, session.WritePacket([]byte{0, 0, 0, 0, mysql.COM_REFRESH, resetLogs}))
	if _, err := session.ReadOKPacket(); harness.ErrorCode(err) != 1235 {
		t.Errorf("RESET BINARY LOGS through COM_REFRESH: got %v", err)
	}

	// KILL on the relay ends a statement that waits for the primary.
	ended := make(chan error)
	go func() {
		_, err := session.TryQuery("SELECT SLEEP(1000)")
		ended <- err
	}()
	killer := s.cdc.Connect(t)
	harness.Eventually(t, func() error {
		if got := fmt.Sprint(killer.Query(t, "SHOW PROCESSLIST").Rows); !strings.Contains(got, "SLEEP(1000)") {
			return fmt.Errorf("not running yet: %s", got)
		}
		return nil
	})
	killer.Exec(t, fmt.Sprint("KILL QUERY ", session.GetConnectionID()))
	if err := <-ended; err == nil {
		t.Error("the statement was not interrupted")
	}
}

func (s *site) proxyWithFilter(t *testing.T) {
	s.primary.Exec(t, "CREATE DATABASE crm", "CREATE TABLE crm.notes (v INT)", "CREATE TABLE crm.secrets (v INT)", "CREATE TABLE crm.people (email TEXT)",
		"CREATE ROLE inner_role, outer_role", "GRANT SELECT ON crm.secrets TO inner_role", "GRANT inner_role TO outer_role",
		"CREATE USER narrow IDENTIFIED BY 'narrow-pw'", "GRANT RELOAD, REPLICATION CLIENT ON *.* TO narrow",
		"GRANT SELECT, LOCK TABLES, EXECUTE ON shop.* TO narrow", "GRANT SELECT ON crm.notes TO narrow")
	shop := s.relay.As("shop", "shop-pw")
	const query = "SELECT COUNT(*) FROM crm.notes"
	wantRow(t, shop.Connect(t), query, "0")
	const everyTable = "SELECT * FROM information_schema.tablespaces_extensions"
	wantError(t, shop.Connect(t), everyTable, 1227)
	wantError(t, shop.Connect(t), "PREPARE s FROM '"+everyTable+"'", 1227)
	for _, tc := range [][2]string{
		{"GRANT SELECT ON *.* TO narrow", "REVOKE SELECT ON *.* FROM narrow"},
		{"GRANT PROCESS ON *.* TO narrow", "REVOKE PROCESS ON *.* FROM narrow"},
		{"GRANT BACKUP_ADMIN ON *.* TO narrow", "REVOKE BACKUP_ADMIN ON *.* FROM narrow"},
		{"GRANT SELECT ON crm.* TO narrow", "REVOKE SELECT ON crm.* FROM narrow"},
		{"GRANT SELECT ON future.* TO narrow", "REVOKE SELECT ON future.* FROM narrow"},
		{"GRANT SELECT ON `shop%`.* TO narrow", "REVOKE SELECT ON `shop%`.* FROM narrow"},
		{"GRANT SELECT (email) ON crm.people TO narrow", "REVOKE SELECT (email) ON crm.people FROM narrow"},
		{"GRANT SELECT ON performance_schema.* TO narrow", "REVOKE SELECT ON performance_schema.* FROM narrow"},
		{"GRANT outer_role TO narrow", "REVOKE outer_role FROM narrow"},
		{"CREATE VIEW shop.v AS SELECT * FROM crm.secrets", "DROP VIEW shop.v"},
		{"CREATE PROCEDURE shop.p() SELECT * FROM crm.secrets", "DROP PROCEDURE shop.p"},
	} {
		const blind = "SET sql_select_limit = 0" // must not blind the check
		before, after := shop.Connect(t), shop.Connect(t)
		before.Exec(t, blind, query)
		s.primary.Exec(t, tc[0])
		after.Exec(t, blind)
		for linked, session := range map[string]harness.Session{"before": before, "after": after} {
			if _, err := session.TryQuery(query); harness.ErrorCode(err) != 1227 || strings.Contains(err.Error(), "secrets") {
				t.Errorf("linked %s %s: got %v, want error 1227 that names no table", linked, tc[0], err)
			}
		}
		s.primary.Exec(t, tc[1])
		wantRow(t, shop.Connect(t), query, "0")
	}

	// A grant that comes while the statement is on its way.
	session := shop.Connect(t)
	session.Exec(t, query)
	s.primary.Exec(t, "CREATE PROCEDURE shop.waits() SQL SECURITY INVOKER BEGIN DO GET_LOCK('gate', 1000); SELECT COUNT(*) INTO @n FROM crm.secrets; END")
	gate := s.primary.Connect(t)
	gate.Exec(t, "DO GET_LOCK('gate', 0)")
	ended := make(chan error)
	go func() {
		_, err := session.TryQuery("CALL shop.waits()")
		ended <- err
	}()
	harness.WaitTrue(t, "the call", func() bool {
		return s.primary.Value(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'User lock'") == "1"
	})
	gate.Exec(t, "GRANT SELECT ON crm.secrets TO narrow", "DO RELEASE_LOCK('gate')")
	if err := <-ended; harness.ErrorCode(err) != 1227 {
		t.Errorf("a grant during a statement: got %v, want error 1227", err)
	}
	s.primary.Exec(t, "REVOKE SELECT ON crm.secrets FROM narrow", "DROP PROCEDURE shop.waits")
}

func (s *site) primaryOutOfReach(t *testing.T) {
	inTransaction := s.cdc.Connect(t)
	inTransaction.Exec(t, "BEGIN")
	s.link.Redirect("")
	wantError(t, inTransaction, "SELECT * FROM shop.orders", 1053, "lost its connection")
	if inTransaction.Ping() == nil {
		t.Error("the session outlived its transaction")
	}

	session := s.cdc.Connect(t)
	session.Exec(t, "SET NAMES utf8mb4", "SET time_zone = '+03:00'", "SHOW BINARY LOGS")
	wantError(t, session, "SHOW BINARY LOG STATUS", 1429, "cannot log in to the primary")
	if _, err := s.cdc.Dump(t, harness.DumpRequest{}).All(); err != nil {
		t.Errorf("a dump must not need the primary: %v", err)
	}
	s.link.Redirect(s.primary.Addr())
	wantRow(t, session, "SELECT @@time_zone FROM (SELECT 1) t", "+03:00")
}
