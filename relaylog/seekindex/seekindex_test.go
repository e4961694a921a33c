package seekindex

import (
	"slices"
	"testing"

	"github.com/mysql-relay/relay/internal/binlog/binlogtest"
)

func FuzzSeekIndex(f *testing.F) {
	f.Add(Index{"0123456789abcdef", 900, []Checkpoint{{Offset: 500, LastEvent: 469, GTIDs: binlogtest.Range(1, 1, 3)}}}.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		x := Decode(data)
		if again := Decode(x.Encode()); again.Synced != x.Synced || !slices.EqualFunc(again.Checkpoints, x.Checkpoints, Checkpoint.Equal) {
			t.Fatalf("%v comes back as %v", x, again)
		}
	})
}

func FuzzSeals(f *testing.F) {
	const path = "gen1/binlog.000001"
	s := Seal{900, "0123456789abcdef"}
	f.Add(s.Append(nil, path))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, found := DecodeSeals(append(s.Append(nil, path), data...))[path]; !found {
			t.Fatal("what follows a seal hides it")
		}
	})
}
