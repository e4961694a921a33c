package filter

import "encoding/binary"

// maxKnownTables is how many names of tables a filter remembers.
const maxKnownTables = 32 << 10

// knownTable is all that follows from the name of a table. Readers share it.
type knownTable struct {
	database, name string
	keep           bool
	safeDiffers    bool   // mode "safe" would decide otherwise
	newDatabase    []byte // nil unless rewrite_db renames it
	// The indexes of the rows and masks that are for it, and that may be meant for it.
	matching, nearlyMatching []int
	rulesKey                 string // spells both; empty if there are none
}

func (f *Filter) judgeTable(database, name string) *knownTable {
	t, renamed := &knownTable{database: database, name: name, keep: f.KeepsTable(database, name)}, f.Rename(database)
	t.safeDiffers = f.mode == MySQL && t.keep != f.names.safeTable(renamed, name).keep
	if !t.keep {
		return t
	}
	if renamed != database {
		t.newDatabase = []byte(renamed)
	}
	t.matching = f.restrictions.matching(database, name)
	if t.nearlyMatching = f.restrictions.nearlyMatching(database, name, t.matching); len(t.matching)+len(t.nearlyMatching) == 0 {
		return t
	}
	var key []byte
	for _, indexes := range [...][]int{t.matching, t.nearlyMatching} {
		key = binary.AppendUvarint(key, uint64(len(indexes)))
		for _, i := range indexes {
			key = binary.AppendUvarint(key, uint64(i))
		}
	}
	t.rulesKey = string(key)
	return t
}
