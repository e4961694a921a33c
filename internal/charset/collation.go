package charset

import (
	"strings"
	"sync"

	tidb "github.com/pingcap/tidb/pkg/parser/charset"
)

// The parser's table ends before the collations that 8.0.30 added: for each of
// these languages, one that ignores accents and case and one that does not.
var lateLanguages = [...]string{"nb", "nn", "sr_latn", "bs", "bg", "gl", "mn_cyrl"}

const firstLateCollation = 310

type collation struct {
	name string
	set  Charset
}

// collations is indexed by number. The parser is asked only once, because it
// takes a stack trace for each number that it lacks.
var collations = sync.OnceValue(func() []collation {
	all := make([]collation, firstLateCollation)
	for id := range all {
		if known, err := tidb.GetCollationByID(id); err == nil {
			set, _, _ := strings.Cut(known.Name, "_")
			if set == "utf8" {
				set = string(UTF8MB3)
			}
			all[id] = collation{known.Name, Charset(set)}
		}
	}
	for _, language := range lateLanguages {
		stem := "utf8mb4_" + language + "_0900_"
		all = append(all, collation{stem + "ai_ci", UTF8MB4}, collation{stem + "as_cs", UTF8MB4})
	}
	return all
})

func collationOf(id int) collation {
	if all := collations(); id >= 0 && id < len(all) {
		return all[id]
	}
	return collation{}
}

// CollationName returns the name of a collation number, or "".
func CollationName(id int) string { return collationOf(id).name }

// OfCollation returns the character set of a collation number, or Unknown.
func OfCollation(id int) Charset { return collationOf(id).set }

// IgnoresCase reports whether a collation takes a and A for the same letter.
func IgnoresCase(id int) bool { return strings.HasSuffix(CollationName(id), "_ci") }
