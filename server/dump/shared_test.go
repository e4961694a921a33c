package dump

import (
	"testing"

	"github.com/mysql-relay/relay/internal/binlog"
)

func TestAStretchIsFramedOnlyForASecondReaderThatCanUseIt(t *testing.T) {
	var (
		stretches   sharedStretches
		file, other = new(binlog.Format), new(binlog.Format)
	)
	for i, visit := range []struct {
		file              *binlog.Format
		number            uint8
		adaptable, shares bool
	}{
		{file, 7, true, false},
		{file, 8, false, false},
		{other, 7, true, false},
		{file, 8, false, true},
		{file, 9, true, true},
	} {
		if got := stretches.visit(label{file: visit.file, start: 4, end: 1 << 20}, visit.number, visit.adaptable); (got != nil) != visit.shares {
			t.Errorf("visit %d, %+v, got %v", i, visit, got)
		}
	}
}
