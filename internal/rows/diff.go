package rows

import (
	"errors"
	"iter"

	"github.com/mysql-relay/relay/internal/binlog"
)

// DiffOp is one kind of change to a JSON document.
type DiffOp uint8

// The changes that binlog_row_value_options=PARTIAL_JSON logs.
const (
	DiffReplace DiffOp = iota
	DiffInsert
	DiffRemove
)

func (op DiffOp) String() string { return [...]string{"replace", "insert", "remove"}[op] }

// JSONDiff is one change to a JSON document.
type JSONDiff struct {
	Op    DiffOp
	Path  []byte // a JSON path, in UTF-8
	Value []byte // binary JSON; none for DiffRemove
}

// Function names the SQL function that makes the change, given the document,
// the path and any value.
func (d JSONDiff) Function() string {
	switch {
	case d.Op == DiffReplace:
		return "JSON_REPLACE"
	case d.Op == DiffRemove:
		return "JSON_REMOVE"
	case len(d.Path) > 0 && d.Path[len(d.Path)-1] == ']':
		return "JSON_ARRAY_INSERT"
	default:
		return "JSON_INSERT"
	}
}

// Diffs yields, in order, the changes in the data of a value whose state is Diff.
func Diffs(data []byte) iter.Seq2[JSONDiff, error] {
	return func(yield func(JSONDiff, error) bool) {
		for in := (binlog.Cursor{Rest: data}); len(in.Rest) > 0; {
			d := JSONDiff{Op: DiffOp(in.Uint(1)), Path: in.Counted()}
			if d.Op != DiffRemove {
				d.Value = in.Counted()
			}
			if in.Short || d.Op > DiffRemove {
				yield(JSONDiff{}, errors.New("a partial JSON update is malformed"))
				return
			}
			if !yield(d, nil) {
				return
			}
		}
	}
}
