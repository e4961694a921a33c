package replay

import (
	"slices"
	"strconv"

	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/rows/literal"
)

// maskBits is how many columns one variable tells of: those of MAKE_SET.
const maskBits = 64

// target is a table that the script changes.
type target struct {
	*logread.Table
	quoted  string
	columns []literal.Column
	all     []int // the number of each column
	inKey   []bool
	// generated is nil if only the server that runs the script can tell.
	generated []bool
	// number ends the names of the variables in which the script keeps what that server says.
	number string
	// masks name the variables in which the bit of a column is clear if it is generated.
	masks []string

	// changed marks the columns that have been in changeWriter.firstChanged.
	changed []bool
	// checked holds the checks that have been written in this epoch.
	epoch   int
	checked check
}

func (s *script) newTarget(table *logread.Table) *target {
	s.targetCount++
	width := len(table.Columns)
	t := &target{
		Table: table, quoted: literal.Name(table.Database, table.Name), number: strconv.Itoa(s.targetCount), epoch: -1,
		all: make([]int, width), inKey: make([]bool, width), changed: make([]bool, width),
	}
	shape := *table.Table
	if table.Borrowed { // the log's numbers are surer than the server's labels
		shape.Columns = slices.Clone(shape.Columns)
		for i := range shape.Columns {
			shape.Columns[i].Labels = nil
		}
	}
	t.columns = literal.Columns(&shape)
	for i := range t.all {
		t.all[i] = i
	}
	for _, i := range t.Key {
		t.inKey[i] = true
	}
	t.masks = []string{"@assignable" + t.number}
	for n := 1; n*maskBits < width; n++ {
		t.masks = append(t.masks, t.masks[0]+"_"+strconv.Itoa(n))
	}
	return t
}

func (s *script) targetOf(table *logread.Table) *target {
	t := logread.Memo(table, s.newTarget)
	if t.epoch != s.epoch {
		name := tableName{t.Database, t.Name}
		t.epoch, t.checked, t.generated = s.epoch, 0, nil
		if s.ordinary[name] {
			t.generated = make([]bool, len(t.columns))
		} else if now, err := t.OnServer(); err == nil {
			t.generated = now.Generated
		} else if s.Plain {
			t.generated = make([]bool, len(t.columns))
		}
		if t.Borrowed {
			s.borrowed[name] = true
		}
	}
	return t
}

func (t *target) isGenerated(column int) bool { return t.generated != nil && t.generated[column] }
