package filter

import (
	"fmt"
	"strings"
	"sync"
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

func TestMemoStaysWithinItsLimit(t *testing.T) {
	const limit, keys = 1024, 20_000
	var m memo[int]
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() {
			for i := range keys {
				key := fmt.Append(nil, i)
				if got := m.get(key); got == nil {
					m.put(key, &i, limit)
				} else if *got != i {
					t.Errorf("key %d gives %d", i, *got)
				}
			}
		})
	}
	users.Wait()
	held := 0
	for i := range keys {
		if m.get(fmt.Append(nil, i)) != nil {
			held++
		}
	}
	if held < limit/4 || held > limit {
		t.Errorf("it holds %d entries, with a limit of %d", held, limit)
	}
}

// The tables outnumber what a reader caches, share an id, and have names that run together.
func TestReadersShareVerdictsOnManyTables(t *testing.T) {
	f := compile(t, Rules{IgnoreDB: []string{"a"}, WildIgnoreTable: []string{"%.%7"}, RewriteDB: []string{"ab->c"}})
	for range 2 {
		r := f.NewRewriter()
		for i := range 500 {
			for _, c := range []struct{ stored, sent string }{{"a.bt", ""}, {"ab.t", "c.t"}} {
				got, err := rewrite(t, r, scan(transaction(fmt.Sprintf("%smap 1 %s%d | rows 1 end | xid", begin, c.stored, i))))
				keep := c.sent != "" && i%10 != 7
				if err != nil || strings.Contains(got, "rows") != keep || keep && !strings.Contains(got, fmt.Sprintf("map 1 %s%d ", c.sent, i)) {
					t.Fatalf("%s%d gives %s, %v", c.stored, i, got, err)
				}
			}
		}
	}
}
