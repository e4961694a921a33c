package relaylog

import (
	"os"
	"testing"

	"github.com/mysql-relay/relay/internal/binlog/binlogtest"
)

// testdata/format1 is a data folder as format 1 wrote it. It must open in every
// release, so it is never written again: a new format adds a folder beside it.
func TestFormat1Opens(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	if faults := verify(t, dir, nil); faults != nil {
		t.Fatal(faults)
	}
	l := must(Open(dir, Options{}))(t)
	defer l.Close()
	onePrimary(2, 3, 10).withFailover(6).checkWhole(t, l)
	if _, executed := l.End(); !executed.Equal(binlogtest.Range(1, 1, 6).Union(binlogtest.Range(2, 1, 3))) || !l.Generations()[1].Continues {
		t.Errorf("it holds %v in %+v", executed, l.Generations())
	}
	if first := l.view().segments[0]; first.readSeekIndex(first.head.Load()).Synced != first.end() {
		t.Error("its seek index is not understood")
	}
}
