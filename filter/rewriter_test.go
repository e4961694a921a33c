package filter

import (
	"bytes"
	"errors"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/internal/binlog"
)

const (
	begin   = "gtid | query shop: BEGIN | "
	emptied = "gtid | query : BEGIN | "
	commit  = "query : COMMIT"
	theGTID = "ab000000-0000-0000-0000-000000000000:7"
)

var noAudit = Rules{WildIgnoreTable: []string{"audit.%"}}

// In these cases "-" marks what is dropped, and "+" the rows event that must come to end its statement.
var rewriterCases = map[string]string{
	"kept":             begin + "map 1 shop.t | rows 1 | rows 1 end | xid",
	"flag moves":       begin + "map 1 shop.t | -map 2 audit.t | rows 1 | -rows 2 | +rows 1 | -rows 2 end | map 1 shop.t | rows 1 end | xid",
	"ids are reused":   begin + "map 1 shop.t | rows 1 end | -map 1 audit.t | -rows 1 end | map 1 shop.u | rows 1 end | xid",
	"map without rows": begin + "-map 1 shop.t | -map 2 audit.t | -rows 2 end | query shop: SAVEPOINT a | map 1 shop.t | rows 1 end | xid",
	"large":            begin + "map 1 shop.t | -map 2 audit.t | rows 1 big | -rows 2 big | +rows 1 big | -rows 2 end big | xid",
	"statement text": begin + "text INSERT t VALUES (1) | map 1 shop.t | rows 1 end" +
		" | -text INSERT t VALUES (2) | map 1 shop.t | -map 2 audit.t | -rows 2 | rows 1 end" +
		" | -text INSERT t SELECT * FROM audit.t | map 1 shop.t | rows 1 end" +
		" | -text INSERT shop.t SELECT * FROM t WHERE secret | map 1 shop.t | rows 1 end" +
		" | -text INSERT shop.t SELECT * FROM log | map 1 shop.t | rows 1 end | xid",
	"context": begin + "-intvar | -var | -query shop: INSERT audit.t VALUES (@a) | intvar | query audit: INSERT shop.t VALUES () | query shop: COMMIT",
	"load data": begin + "-intvar | -file big | -block big | -load audit: LOAD DATA INFILE 'a' INTO TABLE t" +
		" | intvar | file big | block | load shop: LOAD DATA INFILE 'a' INTO TABLE t" +
		" | -file | -load audit: LOAD DATA INFILE 'a' INTO TABLE t | xid",
}

func expand(marked string) (input, output string) {
	var in, out []string
	for line := range strings.SplitSeq(marked, " | ") {
		bare := strings.TrimLeft(line, "+-")
		in = append(in, bare)
		switch line[0] {
		case '+':
			out = append(out, bare[:len("rows 1")]+" end"+bare[len("rows 1"):])
		case '-':
		default:
			out = append(out, bare)
		}
	}
	return strings.Join(in, " | "), strings.Join(out, " | ")
}

func expect(t *testing.T, rules Rules, input, want string) {
	t.Helper()
	got, err := rewrite(t, compile(t, rules).NewRewriter(), scan(transaction(input)))
	if stop, stopped := errors.AsType[*StopError](err); stopped {
		got, err = "stop: "+stop.Reason, nil
		if strings.HasPrefix(got, want) {
			return
		}
	}
	if err != nil || got != want {
		t.Errorf("%s\n got %s (%v)\nwant %s", input, got, err, want)
	}
}

func TestRewriter(t *testing.T) {
	for name, marked := range rewriterCases {
		t.Run(name, func(t *testing.T) {
			input, want := expand(marked)
			expect(t, noAudit, input, want)
			if input == want {
				want = "gtid | payload"
			}
			expect(t, noAudit, strings.Replace(input, "gtid", "gtid | payload", 1), want)
		})
	}
}

func TestEmptiedTransactions(t *testing.T) {
	expect(t, noAudit, begin+"map 1 audit.t | rows 1 big | rows 1 end | query shop: SAVEPOINT secret | xid", emptied+"xid")
	expect(t, noAudit, begin+"map 1 audit.t | rows 1 end | query shop: ROLLBACK", emptied+commit)
	expect(t, noAudit, "gtid | var | query audit: CREATE TABLE t SELECT @a", emptied+commit)
}

func TestRewriteDB(t *testing.T) {
	rules := Rules{RewriteDB: []string{"shop->store"}}
	expect(t, rules, begin+"map 1 shop.t | rows 1 end | query shop: DELETE FROM shop.t | xid",
		emptied+"map 1 store.t | rows 1 end | query store: DELETE FROM `store`.t | xid")
	rules.Mode = MySQL
	expect(t, rules, "gtid | query shop: DROP DATABASE shop", "gtid | query store: DROP DATABASE shop")
}

func TestDropOfAMergedDatabaseStops(t *testing.T) {
	rules := Rules{RewriteDB: []string{"a->all", "b->all", "c->alone"}}
	for _, database := range []string{"a", "all"} {
		_, err := rewrite(t, compile(t, rules).NewRewriter(), scan(transaction("gtid | query x: DROP SCHEMA IF EXISTS `"+database+"`")))
		if err == nil || !strings.Contains(err.Error(), "would also drop") {
			t.Errorf("dropping %s gives %v", database, err)
		}
	}
	expect(t, rules, "gtid | query c: DROP DATABASE c", "gtid | query alone: DROP DATABASE `alone`")
}

func TestStopsAndTheWaysOn(t *testing.T) {
	mixed := begin + "map 1 audit.t | rows 1 end | query shop: UPDATE t, audit.u SET t.a = 'secret', u.a = 1 | xid"
	_, err := rewrite(t, compile(t, noAudit).NewRewriter(), scan(transaction(mixed)))
	for _, part := range []string{theGTID, "[filters.f]", "skip", "pass", "shop.t", "audit.u", `wild_ignore_table "audit.%"`} {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "secret") {
			t.Errorf("want a stop that names %s and holds no data, got %v", part, err)
		}
	}
	const discreet = "UPDATE writes both shop.t, which is kept, and <hidden>, which wild_ignore_table excludes"
	if stop, _ := errors.AsType[*StopError](err); !strings.HasSuffix(stop.ForReader(), discreet) {
		t.Errorf("the reader is told: %s", stop.ForReader())
	}
	for _, id := range []string{theGTID, "binlog.000001:0"} {
		skip, pass := noAudit, noAudit
		skip.Skip, pass.Pass = []string{id}, []string{id}
		expect(t, skip, mixed, emptied+"xid")
		expect(t, pass, mixed, begin+"query shop: UPDATE t, audit.u SET t.a = 'secret', u.a = 1 | xid")
	}
	expect(t, noAudit, begin+"strange | xid", "stop: it holds an event of kind Unknown(200)")
}

func TestXAHalvesShareTheirFate(t *testing.T) {
	first := func(xid, table string) []byte {
		return transaction("gtid | query : XA START " + xid + " | map 1 " + table + " | rows 1 end | query : XA END " + xid + " | prepare")
	}
	second := func(xid string) []byte { return transaction("gtid | query : XA COMMIT " + xid) }
	older, newer := slices.Concat(first("a", "audit.t"), first("b", "audit.t"), second("b")), first("b", "shop.t")
	commits, want := slices.Concat(second("a"), second("b")), emptied+commit+" | gtid | query : XA COMMIT b"
	f := compile(t, noAudit)
	if got, err := rewrite(t, f.NewRewriter(), scan(slices.Concat(older, newer, commits))); err != nil || !strings.HasSuffix(got, want) {
		t.Errorf("in one stream: got %s, %v", got, err)
	}
	resume := func(sameFilterFrom binlog.Offset, files ...[]byte) (string, error) {
		r := f.NewRewriter()
		r.History = func(binlog.Position) iter.Seq2[Segment, error] {
			return func(yield func(Segment, error) bool) {
				for _, file := range files {
					if !yield(Segment{"old", checksummed, scan(file), sameFilterFrom}, nil) {
						return
					}
				}
			}
		}
		return rewrite(t, r, scan(commits))
	}
	if got, err := resume(0, newer, older); err != nil || got != want {
		t.Errorf("after a restart: got %s, %v", got, err)
	}
	if _, err := resume(0, newer); err == nil || !strings.Contains(err.Error(), "no longer stored") {
		t.Errorf("after a purge: %v", err)
	}
	if _, err := resume(1000, newer, older); err == nil || !strings.Contains(err.Error(), "other rules") {
		t.Errorf("after a change of rules: %v", err)
	}
}

// Whichever byte is damaged, either the rewriter or the reader's own check
// notices, or the output is as it would have been.
func TestDamageIsNeverSealedOrDroppedUnseen(t *testing.T) {
	f := compile(t, Rules{DoDB: []string{"store"}, RewriteDB: []string{"shop->store"}})
	log := transaction(begin + "map 1 shop.t | map 2 audit.t | rows 1 | rows 2 end | query shop: DELETE FROM t | xid")
	output := func(log []byte) (out []byte, err error) {
		r := f.NewRewriter()
		plan, err := r.Plan(checksummed, "", scan(log))
		if err != nil {
			return nil, err
		}
		err = r.Emit(plan.Size, func(e binlog.Event) error {
			out = append(out, e...)
			return checksummed.Verify(e)
		})
		return out, err
	}
	want, err := output(log)
	if err != nil {
		t.Fatal(err)
	}
	for i := range log {
		for _, bits := range []byte{1, 2, 3, 0x80} {
			damaged := slices.Clone(log)
			damaged[i] ^= bits
			if got, err := output(damaged); err == nil && !bytes.Equal(got, want) {
				t.Errorf("damage %#x at byte %d went unnoticed", bits, i)
			}
		}
	}
}

func FuzzRewriter(f *testing.F) {
	for _, marked := range rewriterCases {
		if input, _ := expand(marked); !strings.Contains(input, "big") {
			var log []byte
			for line := range strings.SplitSeq(input, " | ") {
				log = appendLine(log, &plainFormat, line)
			}
			f.Add(log)
		}
	}
	rules := noAudit
	rules.RewriteDB, rules.Masks = []string{"shop->store"}, []MaskRule{{Table: "store.u", Column: "a", With: "null"}}
	filter := compile(f, rules)
	f.Fuzz(func(t *testing.T, log []byte) {
		r := filter.NewRewriter()
		plan, err := r.Plan(&plainFormat, "", scan(log))
		if err != nil {
			return
		}
		var size int64
		err = r.Emit(plan.Size, func(e binlog.Event) error {
			size += int64(len(e))
			return nil
		})
		if err != nil || size != plan.Size {
			t.Errorf("sent %d of %d bytes: %v", size, plan.Size, err)
		}
	})
}
