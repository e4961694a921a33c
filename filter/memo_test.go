package filter

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Statements are drawn alike but for their constants and comments, so that many
// share an outline, and those hold all that could mislead.
func TestRememberedVerdictsAreThoseOfAFreshFilter(t *testing.T) {
	templates := []string{
		"INSERT shop.t VALUES (?,\n?,\n?)", "INSERT INTO t SELECT ? FROM audit.t WHERE ?", "DELETE FROM shop.? WHERE a = ? #?\n",
		"UPDATE t SET a = ? /*?*/ WHERE b IN (? ?)", "REPLACE audit.t SET a = ?, b = ?", "UPDATE shop.t, ? SET a = ?",
	}
	constants := []string{
		"0", "0", "7", "1.5", "1.", "''", "'a-b'", "'#'", `"x"`, `'\''`, "'audit.t'", "'SELECT'", "'.'", "'*/'",
		"/**/0", "-- .\n0", "SELECT 1 FROM audit.t", "/*!50000 shop.t.a*/", "`0`", "@a",
	}
	rules := Rules{IgnoreDB: []string{"audit"}, IgnoreTable: []string{"store.7"}, RewriteDB: []string{"shop->store"}}
	rapid.Check(t, func(rt *rapid.T) {
		rules.Mode = rapid.SampledFrom([]Mode{Safe, MySQL}).Draw(rt, "mode")
		seasoned := compile(t, rules).NewRewriter()
		template := rapid.SampledFrom(templates).Draw(rt, "template")
		for range 60 {
			text := template
			for strings.Contains(text, "?") {
				text = strings.Replace(text, "?", rapid.SampledFrom(constants).Draw(rt, "constant"), 1)
			}
			database := rapid.SampledFrom([]string{"shop", "audit"}).Draw(rt, "database")
			log := transaction(begin + "query " + database + ": " + text + " | xid")
			got, want := fmt.Sprint(rewrite(t, seasoned, scan(log))), fmt.Sprint(rewrite(t, compile(t, rules).NewRewriter(), scan(log)))
			if got != want {
				rt.Fatalf("%q in %s:\n got %s\nwant %s", text, database, got, want)
			}
		}
	})
}
