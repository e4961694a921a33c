package filter

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/internal/binlog"
)

func BenchmarkRewriter(b *testing.B) {
	const update = "UPDATE t SET v = CONCAT(v, 'a statement of ordinary length') WHERE id IN (SELECT id FROM u WHERE id = NAME_CONST('i', 7))"
	for name, script := range map[string]string{
		"rows":      begin + "map 1 shop.t | rows 1 end | xid",
		"statement": begin + "query shop: " + update + " | query shop: COMMIT",
		"bulk":      begin + "query shop: insert into t values (0, 'x')" + strings.Repeat(", (12345, 'some text', null)", 1000) + " | xid",
	} {
		for kind, rules := range map[string]Rules{"exclude": noAudit, "rename": {RewriteDB: []string{"shop->store"}}} {
			b.Run(name+"/"+kind, func(b *testing.B) {
				log := transaction(script)
				r, scanner := compile(b, rules).NewRewriter(), scan(log)
				b.SetBytes(int64(len(log)))
				b.ReportAllocs()
				for b.Loop() {
					scanner.SeekTo(0)
					plan, err := r.Plan(checksummed, "", scanner)
					if err == nil {
						err = r.Emit(plan.Size, func(binlog.Event) error { return nil })
					}
					if err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// BenchmarkManyRules judges tables that no reader has seen before.
func BenchmarkManyRules(b *testing.B) {
	var tables []string
	for i := range 10_000 {
		tables = append(tables, fmt.Sprint("orders", i))
	}
	for _, count := range []int{1, 100, 10_000} {
		var rules Rules
		for _, table := range tables[:count] {
			rules.IgnoreTable = append(rules.IgnoreTable, "shop."+table+"x")
			rules.WildIgnoreTable = append(rules.WildIgnoreTable, "shop."+table+"_old%", "%.tmp"+table)
			rules.Masks = append(rules.Masks, MaskRule{Table: "shop." + table, Column: "email", With: withNull})
		}
		f := compile(b, rules)
		b.Run(fmt.Sprint(4*count), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				table := tables[i%len(tables)]
				if !f.judgeTable("shop", table).keep {
					b.Fatal("excluded ", table)
				}
			}
		})
	}
}
