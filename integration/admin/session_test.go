package admin

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/integration/harness"
)

// answer is a statement's cells or its error number, as text.
func answer(s harness.Session, statement string) string {
	table, err := s.TryQuery(statement)
	if err != nil {
		return fmt.Sprint("error ", harness.ErrorCode(err))
	}
	return fmt.Sprintf("%q", table.Rows)
}

func (p pair) equalAnswers(t *testing.T, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if got, want := answer(p.relay, statement), answer(p.mysqld, statement); got != want {
			t.Errorf("%s, in %q:\n got %s\nwant %s", statement, statements, got, want)
		}
	}
}

func (p pair) diagnostics(t *testing.T) {
	const fails, counts = "KILL 4000000000", "SELECT @@warning_count, @@session.error_count"
	p.equalAnswers(t, fails, counts, counts)
	p.equalAnswers(t, fails, "SHOW WARNINGS LIMIT 0", "SHOW WARNINGS LIMIT 1", "SHOW ERRORS LIMIT 1, 1", "SHOW ERRORS LIMIT 0, 5", "SHOW COUNT(*) WARNINGS", counts)
	p.equalAnswers(t, "SELECT @@global.warning_count", "SET error_count = 1", "SHOW VARIABLES LIKE 'warning\\_count'", "SHOW WARNINGS")
}

func (p pair) names(t *testing.T) {
	const names = "SELECT @@character_set_client, @@character_set_results, @@character_set_connection, @@collation_connection"
	settings := []string{
		"NAMES utf8", "NAMES 'UTF8MB3' COLLATE utf8_bin", "NAMES none", "NAMES latin1 COLLATE none", "NAMES latin1 COLLATE ascii_bin", "NAMES DEFAULT",
		"CHARACTER SET latin1", "NAMES latin1, @a = 1", "character_set_results = NULL", "character_set_client = NULL", "character_set_client = 33",
		"character_set_connection = gbk", "collation_connection = 'KOI8R_BIN'", "collation_connection = 8", "collation_connection = DEFAULT",
	}
	for _, set := range p.mysqld.Query(t, "SHOW CHARACTER SET").Column(0) {
		settings = append(settings, "NAMES "+set)
	}
	for _, row := range p.mysqld.Query(t, "SHOW COLLATION").Rows {
		settings = append(settings, "NAMES "+row[1]+" COLLATE `"+row[0]+"`")
	}
	for _, setting := range append(settings, "NAMES utf8mb4") {
		p.equalAnswers(t, "SET "+setting, names)
	}
}

// randomExpressions requires MySQL's answer, or a refusal, and never another answer.
func (p pair) randomExpressions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var expression func(depth int) string
	expression = func(depth int) string {
		if depth == 0 {
			return pick("0", "1", "7", "-3", "1.5", "-0.25", "10.00", "2e3", "1e20", "NULL", "''", "'a'", "'Ab'", "'12'", "'1.5x'", "'a%'", "'^a'", "@@server_id > 0")
		}
		form := pick("- %s", "NOT %s", "%s IS NULL", "%s + %s", "%s - %s", "%s * %s", "%s = %s", "%s <=> %s", "%s AND %s", "%s OR %s", "%s IN (%s, %s)",
			"%s LIKE %s", "%s RLIKE %s", "CONCAT(%s, %s)", "LENGTH(%s)", "IF(%s, %s, %s)", "IFNULL(%s, %s)", "COALESCE(%s, %s, %s)", "%s > %s")
		for strings.Contains(form, "%s") {
			form = strings.Replace(form, "%s", "("+expression(random.IntN(depth))+")", 1)
		}
		return form
	}
	const count = 3000
	answered := 0
	for range count {
		statement := "SELECT " + expression(2)
		if got := answer(p.relay, statement); got != fmt.Sprint("error ", mysql.ER_NOT_SUPPORTED_YET) {
			answered++
			if want := answer(p.mysqld, statement); got != want {
				t.Errorf("%s: got %s, want %s", statement, got, want)
			}
		}
	}
	if answered < count/2 {
		t.Errorf("the relay answered only %d of %d", answered, count)
	}
}
