package filter

import (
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
