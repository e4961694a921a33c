package dump

import (
	"context"
	"testing"

	"github.com/mysql-relay/relay/internal/binlog"
)

// oneFile is a primary that has only the file of this name.
type oneFile struct {
	Source
	name string
}

func (f oneFile) LacksPosition(_ context.Context, pos binlog.Position) bool {
	return pos.File != f.name
}

func TestPrimaryIsAskedWithoutTheGeneration(t *testing.T) {
	s := &Sender{Source: oneFile{name: "binlog.000003"}}
	for name, want := range map[string]bool{"binlog.000003": false, "gen2-binlog.000003": false, "gen2-binlog.000004": true} {
		if got := s.sourceLacks(t.Context(), &Request{Start: binlog.Position{File: name, Offset: 900}}); got != want {
			t.Errorf("%s counts as lacking: %v", name, got)
		}
	}
}
