package relaylog

import (
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

// GenerationNumber counts generations from 1.
type GenerationNumber int

func (n GenerationNumber) String() string { return "gen" + strconv.Itoa(int(n)) }

// Generation is the stretch of the log that mirrors one server's files.
type Generation struct {
	Number GenerationNumber `json:"number"`
	Source uuid.UUID        `json:"source_uuid"`
	// Series is the folder of its files in the archive.
	Series string `json:"series"`
	// Continues is set if GTID sets proved that this generation goes on from
	// the one before. Readers cross only into such a generation.
	Continues bool `json:"continues"`
	// Inherited is what came before: all that earlier generations hold, or
	// else what the source had purged.
	Inherited gtid.Set `json:"inherited"`
	// Repeats is the part of Inherited that the source's files hold again.
	Repeats gtid.Set `json:"repeats"`
	// Omissions make up for Previous_gtids events that lack stored GTIDs.
	Omissions []Omission `json:"omissions,omitempty"`

	// The names that the generation has used outlast its files, so that an old
	// coordinate is not mistaken for one of a later generation.
	FirstFile string        `json:"first_file"`
	Jumps     []Jump        `json:"jumps,omitempty"`
	LastFile  string        `json:"last_file,omitempty"`
	LastSize  binlog.Offset `json:"last_size,omitempty"`
	Ended     time.Time     `json:"ended,omitzero"`
	// NextFile was named by the Rotate that ends LastFile, and never came.
	NextFile string `json:"next_file,omitempty"`
}

// reopen makes g the newest generation again.
func (g *Generation) reopen() { g.LastFile, g.LastSize, g.Ended, g.NextFile = "", 0, time.Time{}, "" }

// Omission is GTIDs that were logged before File, whose Previous_gtids leaves
// them out. mysqld does that after it was killed while starting.
type Omission struct {
	File  string   `json:"file"`
	GTIDs gtid.Set `json:"gtids"`
}

// implied returns what came before the named file, whatever its Previous_gtids says.
func (g Generation) implied(name string) gtid.Set {
	set := g.Inherited
	for _, o := range g.Omissions {
		if i, j := g.spanOf(o.File), g.spanOf(name); i < j || i == j && inOrder(o.File, name) {
			set = set.Union(o.GTIDs)
		}
	}
	return set
}

// Jump is a step to a file whose name is not the next in number, as after a change of log_bin.
type Jump struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// span is files whose numbers follow one another. Without a last one it is still growing.
type span struct{ first, last string }

func (s span) has(name string) bool {
	return inOrder(s.first, name) && (s.last == "" || inOrder(name, s.last))
}

// spans returns the names that the generation has used, oldest first.
func (g Generation) spans() []span {
	spans := []span{{g.FirstFile, g.LastFile}}
	for i, jump := range g.Jumps {
		spans[i].last = jump.From
		spans = append(spans, span{jump.To, g.LastFile})
	}
	return spans
}

// spanOf returns the index of the span that has the name, or -1.
func (g Generation) spanOf(name string) int {
	return slices.IndexFunc(g.spans(), func(s span) bool { return s.has(name) })
}

// nameBefore returns the name of the file before one that is not the generation's first.
func (g Generation) nameBefore(name string) string {
	if i := slices.IndexFunc(g.Jumps, func(jump Jump) bool { return jump.To == name }); i >= 0 {
		return g.Jumps[i].From
	}
	return nameAfter(name, -1)
}

// jumpsUpTo leaves out those after the named file. A jump is recorded before its
// file is made, and so that may never have come.
func (g Generation) jumpsUpTo(name string) []Jump {
	if i := g.spanOf(name); i >= 0 {
		return slices.Clip(g.Jumps[:i])
	}
	return slices.Clip(g.Jumps)
}
