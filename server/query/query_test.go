package query

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/server/result"
)

// integration/admin compares the values of expressions with a real server's.

type globals map[string]string

func (g globals) Variable(_ context.Context, name string) (Variable, error) {
	value, ok := g[name]
	return Variable{Value: value, Origin: Copied, Absent: !ok}, nil
}

func (g globals) Names(context.Context) ([]string, error) { return slices.Collect(maps.Keys(g)), nil }

func (g globals) Status() map[string]string { return g }

var plain = Dialect{Version: "8.4.2-log"}

func newSession() *Session {
	return &Session{Globals: globals{
		"time_zone": "SYSTEM", SystemOffsetVariable: "-21600", "autocommit": "ON",
		"character_set_client": "a", "character_set_connection": "a", "character_set_results": "a", "collation_connection": "a",
	}, Collation: "latin1_bin"}
}

// run returns a statement's first row, with | between values.
func run(ctx context.Context, s *Session, text string) (string, error) {
	statement, err := Parse(text, s.Dialect(plain.Version, ""))
	evaluable, ok := statement.(Evaluable)
	if !ok {
		return "", errors.Join(err, ErrNeedsPrimary)
	}
	outcome, err := s.Run(ctx, evaluable, nil)
	if err != nil {
		return "", err
	}
	var texts []string
	if outcome.Apply(); outcome.Set != nil && len(outcome.Set.Rows) > 0 {
		for _, value := range outcome.Set.Rows[0] {
			texts = append(texts, value.Text)
		}
	}
	return strings.Join(texts, "|"), nil
}

func TestReplicationStatements(t *testing.T) {
	for text, want := range map[string]Statement{
		"/* a */ show  MASTER logs ; -- b":                          ShowLogs{},
		"SHOW /*!80000 BINARY LOG */ STATUS":                        ShowLogStatus{},
		`SHOW BINLOG EVENTS IN "a\'b" FROM 4 LIMIT 2, 3`:            ShowEvents{File: "a'b", From: 4, Page: Page{2, 3}},
		"SHOW RELAYLOG EVENTS FOR CHANNEL ''":                       ShowEvents{Page: Page{Limit: math.MaxUint64}},
		"/*!90000 SELECT */ /*!80402 SHUTDOWN */":                   Refused{What: "SHUTDOWN"},
		"/*!99999 /* a */ DO /*/ b */ */ SHUTDOWN":                  Refused{What: "SHUTDOWN"},
		"show slave status":                                         ShowReplicaStatus{Legacy: true},
		"STOP SLAVE SQL_THREAD":                                     SetReplica{ApplierOnly: true},
		"START REPLICA SQL_THREAD, IO_THREAD":                       SetReplica{Running: true},
		"START REPLICA UNTIL SQL_AFTER_MTS_GAPS":                    Refused{What: "START REPLICA with UNTIL"},
		"PREPARE `a b` FROM @text;":                                 Prepare{Name: "`a b`", Source: "@text"},
		"CHANGE MASTER TO master_host='h', GET_MASTER_PUBLIC_KEY=1": ChangeSource{Options: []Option{{"SOURCE_HOST", "h"}, {"GET_SOURCE_PUBLIC_KEY", "1"}}},
	} {
		if got, err := Parse(text, plain); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
	for text, code := range map[string]uint16{
		"SHOW BINARY LOGS LIKE 'a'": mysql.ER_PARSE_ERROR, "PURGE LOGS": mysql.ER_PARSE_ERROR, "KILL": mysql.ER_PARSE_ERROR,
		"KILL 1, 2": mysql.ER_PARSE_ERROR, "SHOW BINLOG EVENTS IN 'a": mysql.ER_PARSE_ERROR, "CHANGE MASTER TO": mysql.ER_PARSE_ERROR,
		"STOP REPLICA FOR CHANNEL 'a'": erNoSuchChannel, "\xa0KILL 1": mysql.ER_PARSE_ERROR,
	} {
		if got, err := Parse(text, plain); err == nil || result.AsMySQL(err).Code != code {
			t.Errorf("%s: got %#v, %v; want error %d", text, got, err, code)
		}
	}
}

func TestCut(t *testing.T) {
	for text, want := range map[string][2]string{
		"a; b; c": {"a", " b; c"}, "a ';'; /* ; */ ;": {"a ';'", ""}, "a": {"a", ""},
		"CREATE PROCEDURE p() BEGIN a; END": {"CREATE PROCEDURE p() BEGIN a; END", ""},
		"CREATE TABLE event (a INT); b":     {"CREATE TABLE event (a INT)", " b"},
	} {
		if first, rest := Cut(text, plain); first != want[0] || rest != want[1] {
			t.Errorf("%s: got %q and %q", text, first, rest)
		}
	}
}

func TestSession(t *testing.T) {
	s := newSession()
	for _, step := range []struct{ text, want string }{
		{"SELECT TIMEDIFF(NOW(), UTC_TIMESTAMP())", "-06:00:00"},
		{"SET time_zone = 'Asia/Kathmandu', @a = 1, @b = @a, autocommit = off", ""},
		{"SELECT TIMEDIFF(NOW(), UTC_TIMESTAMP()), @A, @b, @@autocommit, @@global.autocommit", "05:45:00|1||0|1"},
		{"SET @a = 2, nothing = 1", "error 1193"},
		{"SELECT @@character_set_client, @@collation_connection", "latin1|latin1_bin"},
		{"SET NAMES cp1251 COLLATE 'cp1251_bin';", ""},
		{"SHOW VARIABLES LIKE 'character_set_res%'", "character_set_results|cp1251"},
		{"SET autocommit = DEFAULT", ""},
		{"SELECT @a, @@autocommit", "1|1"},
		{"SELECT " + strings.Repeat("9", 90), "primary"},
		{"SELECT " + strings.Repeat("(", 1e6), "primary"},
		{"SELECT 1 /*T! + 2 */ /*!99999 + 4 */ /*!50000 + 8 */", "9"},
		{"SELECT 1 --\xa0'\n" + strings.Repeat("+1", maxTokens) + " -- '", "primary"},
		{"SELECT '2027-01-03' - INTERVAL 1 DAY, '2027-01-03' + INTERVAL 1 MONTH, '2027-01-03' + INTERVAL 1 HOUR", "2027-01-02|2027-02-03|2027-01-03 01:00:00"},
		{"SELECT (SELECT 1)", "primary"},
		{"SELECT * FROM t", "primary"},
		{"SET GLOBAL autocommit = 0", "primary"},
		{"SET @big = '" + strings.Repeat("x", 3<<20) + "'", ""},
		{"SET @more = @big", "error 1041"},
		{"SELECT CONCAT(" + strings.Repeat("@big, ", 1000) + "1)", "error 1041"},
		{"SELECT @big LIKE @big", "error 1041"},
	} {
		got, err := run(t.Context(), s, step.text)
		if errors.Is(err, ErrNeedsPrimary) {
			got = "primary"
		} else if err != nil {
			got = fmt.Sprint("error ", result.AsMySQL(err).Code)
		}
		if got != step.want {
			t.Errorf("%.80s: got %.80q, want %q", step.text, got, step.want)
		}
	}
}

func FuzzStatement(f *testing.F) {
	for _, seed := range []string{
		"SELECT @@a, -1 IN (2), NOW() - INTERVAL 1 DAY AS b LIMIT 1, 2", "SET NAMES utf8, @a := ?", "SHOW STATUS WHERE `Value` LIKE 'a%'",
		"SELECT *", "CHANGE MASTER TO MASTER_HEARTBEAT_PERIOD = 1.5", "PURGE BINARY LOGS BEFORE DATE(NOW()); KILL 1", "SELECT TIME_TO_SEC('1:2')",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, rest := Cut(text, plain)
		if !strings.HasPrefix(text, first) || !strings.HasSuffix(text, rest) || rest != "" && len(rest) >= len(text) {
			t.Errorf("cut into %q and %q", first, rest)
		}
		_, _ = run(t.Context(), newSession(), first)
	})
}
