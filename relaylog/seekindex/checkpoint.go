// Package seekindex checks the events of one binlog file, and keeps what spares a
// second scan of it: checkpoints in a seek file, and a seal once it is closed.
// docs/format.md gives the bytes.
package seekindex

import (
	"slices"
	"sort"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

// Spacing bounds what a seek scans, apart from one large transaction.
const Spacing = 1 << 20

// Checkpoint sums up a file from its start to a point between transactions.
type Checkpoint struct {
	Offset    binlog.Offset
	LastEvent binlog.Offset // start of the event that ends at Offset
	Newest    uint32        // highest timestamp of a transaction's event
	Anonymous bool          // some transaction had no GTID
	GTIDs     gtid.Set      // of this file only, which keeps it small
}

// nextDue spaces checkpoints further where their sets are large, so that they
// never take up much over half a percent of the file.
func (c Checkpoint) nextDue() binlog.Offset {
	return c.Offset + max(Spacing, binlog.Offset(c.GTIDs.Ranges())<<13)
}

// Clone returns a copy that stays as it is while a Builder goes on.
func (c Checkpoint) Clone() Checkpoint {
	c.GTIDs = c.GTIDs.Clone()
	return c
}

// Equal reports whether both say the same.
func (c Checkpoint) Equal(d Checkpoint) bool {
	return c.Offset == d.Offset && c.LastEvent == d.LastEvent && c.Newest == d.Newest && c.Anonymous == d.Anonymous && c.GTIDs.Equal(d.GTIDs)
}

// WithEnd returns the checkpoints with one more at the end, unless the last is there.
func WithEnd(checkpoints []Checkpoint, end Checkpoint) []Checkpoint {
	if n := len(checkpoints); n > 0 && checkpoints[n-1].Offset == end.Offset {
		return checkpoints
	}
	return append(slices.Clip(checkpoints), end)
}

// LastWhere returns the last checkpoint that passes a test which only earlier
// ones pass, or else the start of the file.
func LastWhere(checkpoints []Checkpoint, test func(Checkpoint) bool) Checkpoint {
	if i := sort.Search(len(checkpoints), func(i int) bool { return !test(checkpoints[i]) }); i > 0 {
		return checkpoints[i-1]
	}
	return Checkpoint{Offset: binlog.FirstOffset}
}
