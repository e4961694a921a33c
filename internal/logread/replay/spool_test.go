package replay

import (
	"bufio"
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSpoolGivesBackWhatWasKept(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := spool{reversed: rapid.Bool().Draw(t, "reversed")}
		defer s.close()
		var want [][]byte
		var dropped []span
		sizes := rapid.SampledFrom([]int{0, 1, 100, spoolMemory / 3, spoolMemory - lengthSize, spoolMemory - lengthSize + 1, 2*spoolMemory + 5})
		for i := range rapid.IntRange(0, 8).Draw(t, "runs") {
			start, run := s.size(), [][]byte{}
			for j, size := range rapid.SliceOfN(sizes, 0, 3).Draw(t, "sizes") {
				piece := bytes.Repeat([]byte{byte(i), byte(j), 255}, size/3+1)[:size]
				s.add(piece[:size/2], piece[size/2:])
				run = append(run, piece)
			}
			switch rapid.IntRange(0, 3).Draw(t, "fate") {
			case 0:
				s.truncate(start)
			case 1:
				dropped = append(dropped, span{start, s.size()})
			default:
				want = append(want, run...)
			}
		}
		for _, pieces := range slices.Backward(dropped) {
			s.drop(pieces)
		}
		if s.reversed {
			slices.Reverse(want)
		}
		var got bytes.Buffer
		out := bufio.NewWriter(&got)
		err := s.seal()
		if err != nil || s.write(out) != nil || out.Flush() != nil || !bytes.Equal(got.Bytes(), slices.Concat(want...)) {
			t.Fatalf("got %d bytes, want %d: %v", got.Len(), len(slices.Concat(want...)), err)
		}
	})
}
