package filter

import (
	"strings"
	"testing"
)

func list(names ...string) []string { return names }

func TestKeepsTable(t *testing.T) {
	for _, tc := range []struct {
		rules          Rules
		foldCase       bool
		kept, excluded string
	}{
		{Rules{DoDB: list("a"), IgnoreTable: list("a.u")}, false, "a.t", "a.u A.t b.t"},
		{Rules{DoDB: list("A"), IgnoreTable: list("a.U")}, true, "a.t A.T", "a.u b.t"},
		{Rules{DoTable: list("a.t"), WildIgnoreTable: list("a.t%")}, false, "a.t a._t_gho", "a.u b.t a._u_gho"},
		{Rules{WildDoTable: list(`a\_b.t_`)}, false, "a_b.t1", "axb.t1 a_b.t a_b.t店"},
		{Rules{DoDB: list("b"), RewriteDB: list("a->b", "b -> c")}, false, "a.t", "b.t c.t"},
		{Rules{WildDoTable: list("a.%"), IgnoreTable: list("a.t")}, false, "a._u_new a.t_old", "a._t_gho a.__t_new a._t_20240101120000_del"},
		{Rules{Mode: MySQL, IgnoreTable: list("a.t")}, false, "a._t_gho", "a.t"},
		{Rules{WildIgnoreTable: list(`a.\_%`)}, false, "a.t", "a._t_gho"},
	} {
		f, err := New("f", tc.rules, nil, tc.foldCase)
		if err != nil {
			t.Fatal(err)
		}
		for want, tables := range map[bool]string{true: tc.kept, false: tc.excluded} {
			for name := range strings.FieldsSeq(tables) {
				if database, table, _ := strings.Cut(name, "."); f.KeepsTable(database, table) != want {
					t.Errorf("%+v: %s is not kept = %v", tc.rules, name, want)
				}
			}
		}
	}
}

func TestRulesThatCanNeverMatch(t *testing.T) {
	for want, rules := range map[string]Rules{
		`do_db.1: "a" can never match: rules see names after rewrite_db, so write "b"`: {DoDB: list("c", "a"), RewriteDB: list("a->b")},
		`wild_ignore_table.0: "a.%" can never`:                                         {WildIgnoreTable: list("a.%"), RewriteDB: list("a->b")},
		`masks.0: "a.t" can never`:                                                     {Masks: []MaskRule{{Table: "a.t", Column: "c", With: "null"}}, RewriteDB: list("a->b")},
		`rewrite_db.1: "a->c" can never`:                                               {RewriteDB: list("a->b", "a->c")},
		`ignore_db.0: "a" can never`:                                                   {DoDB: list("a"), IgnoreDB: list("a")},
		`"old->new"`:                                                                   {RewriteDB: list("a=b")},
		`"database.table"`:                                                             {IgnoreTable: list("t")},
		"taken literally":                                                              {IgnoreTable: list("a.%")},
		"the wildcard is %":                                                            {WildIgnoreTable: list("a.*")},
		"without backticks":                                                            {IgnoreTable: list("`a`.`t`")},
		"holds a comma":                                                                {IgnoreDB: list("a,b")},
		"mode: ":                                                                       {Mode: "native"},
		"skip.0: ":                                                                     {Skip: list("12")},
		"needs mask_key":                                                               {Masks: []MaskRule{{Table: "a.t", Column: "c", With: "hash"}}},
		"rows.0: ":                                                                     {Rows: []RowRule{{Table: "a.t", Where: "LOWER(a) = 'x'"}}},
	} {
		if _, err := New("f", rules, nil, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestStatements(t *testing.T) {
	const same, dropped = "=", "-"
	wildDo, doDB := Rules{WildDoTable: list("shop.%")}, Rules{DoDB: list("shop")}
	masks := Rules{Masks: []MaskRule{{Table: "shop.c", Column: "email", With: "hash"}}}
	twins := Rules{
		Rows: []RowRule{{"shop.a", "n = 1"}, {"shop.b", "n = 1"}, {"shop.c", "n = 2"}, {"shop.d", "n = 1"}},
		Masks: []MaskRule{
			{Table: "shop.a", Column: "m", Value: "x"}, {Table: "shop.b", Column: "m", Value: "x"},
			{Table: "shop.c", Column: "m", Value: "x"}, {Table: "shop.d", Column: "m", Value: "y"},
		},
	}
	for _, tc := range []struct {
		rules              Rules
		query, safe, mysql string
	}{
		{doDB, "audit: CREATE TABLE shop.t (a INT)", same, dropped},
		{doDB, "shop: CREATE TABLE audit.t (a INT)", dropped, same},
		{doDB, "shop: CREATE USER u", dropped, same},
		{doDB, "shop: CREATE WIDGET w", "stop: cannot tell", same},
		{wildDo, "shop: CREATE WIDGET w", "stop: cannot tell", "stop: cannot tell"},
		{wildDo, "shop: DROP TABLE audit.t, t", "shop: DROP TABLE t", same},
		{noAudit, "shop: DROP TABLE t, audit.t", "shop: DROP TABLE t", dropped},
		{noAudit, "shop: RENAME TABLE t TO audit.t", "stop: RENAME TABLE writes both", dropped},
		{noAudit, "shop: ALTER TABLE t RENAME TO audit.t", "stop: ALTER TABLE ... RENAME writes both", same},
		{noAudit, "shop: CREATE TABLE t SELECT * FROM audit.t", "stop: CREATE TABLE in statement format", same},
		{noAudit, "audit: CREATE PROCEDURE p() SELECT 1", dropped, same},
		{noAudit, "audit: DROP TRIGGER g", dropped, dropped},
		{noAudit, "audit: DROP TEMPORARY TABLE IF EXISTS t", dropped, same},
		{noAudit, "shop: GRANT SELECT ON audit.t TO u", dropped, dropped},
		{wildDo, "shop: GRANT SELECT ON shop.t TO u", dropped, dropped},
		{wildDo, "audit: FLUSH PRIVILEGES", same, same},
		{Rules{WildDoTable: list("shop.t%")}, "shop: CREATE DATABASE shop", same, dropped},
		{Rules{DoTable: list("shop.t")}, "audit: CREATE DATABASE audit", dropped, same},
		{Rules{WildDoTable: list("%_eu.%")}, "audit: CREATE EVENT e ON SCHEDULE AT NOW() DO DO 1", dropped, same},
		{Rules{IgnoreTable: list("mysql.db")}, "shop: CREATE USER u", dropped, dropped},
		{masks, "shop: UPDATE other SET a = 1", same, same},
		{masks, "shop: UPDATE other SET a = (SELECT email FROM c)", "stop: UPDATE in statement format uses shop.c", "stop: UPDATE in"},
		{masks, "shop: RENAME TABLE c TO _c_del, _c_gho TO c", same, same},
		{masks, "shop: RENAME TABLE a TO b, c TO d", "stop: RENAME TABLE moves rows", "stop: RENAME"},
		{twins, "shop: RENAME TABLE a TO b", same, same},
		{twins, "shop: RENAME TABLE a TO c", "stop: RENAME TABLE moves rows", "stop: RENAME"},
		{twins, "shop: RENAME TABLE a TO d", "stop: RENAME TABLE moves rows", "stop: RENAME"},
		{masks, "shop: ALTER TABLE c CHANGE email email TEXT", same, same},
		{masks, "shop: ALTER TABLE c ADD d TEXT AS (LOWER(Email))", "stop: ALTER TABLE generates column d", "stop: ALTER"},
		{masks, "shop: ALTER TABLE c ADD d TEXT DEFAULT (email)", "stop: ALTER TABLE puts values", "stop: ALTER"},
		{masks, "shop: ALTER TABLE c ALTER COLUMN d SET DEFAULT (LOWER(email))", "stop: ALTER TABLE puts values", "stop: ALTER"},
		{masks, "shop: ALTER TABLE c ADD d CHAR(9) DEFAULT 'email' AFTER email, ADD e INT DEFAULT NULL AFTER email", same, same},
		{masks, "shop: ANALYZE TABLE c UPDATE HISTOGRAM ON email USING DATA '{}'", "stop: ANALYZE TABLE holds values", "stop: ANALYZE"},
	} {
		for mode, want := range map[Mode]string{Safe: tc.safe, MySQL: tc.mysql} {
			switch {
			case want == same:
				want = "gtid | query " + tc.query
			case want == dropped:
				want = emptied + commit
			case !strings.HasPrefix(want, "stop"):
				want = "gtid | query " + want
			}
			tc.rules.Mode = mode
			log := "gtid | query " + tc.query
			expect(t, tc.rules, log, want)
			plan, err := compile(t, tc.rules).NewRewriter().Plan(checksummed, "", scan(transaction(log)))
			if err == nil && (plan.Difference != "") != (mode == MySQL && tc.safe != tc.mysql) {
				t.Errorf("%s in mode %s: the difference is %q", tc.query, mode, plan.Difference)
			}
		}
	}
}
