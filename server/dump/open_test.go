package dump

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/binlog/binlogtest"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog"
)

// oneFile is a primary that has only the file of this name.
type oneFile struct {
	Source
	name string
}

func (f oneFile) HasPosition(_ context.Context, pos binlog.Position) relaylog.Answer {
	if pos.File == f.name {
		return relaylog.Yes
	}
	return relaylog.No
}

func (oneFile) Variables() map[string]string { return nil }

func TestReaderAheadInTheNewLogIsNotGivenTheOld(t *testing.T) {
	log, err := relaylog.Open(t.TempDir(), relaylog.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	for i, name := range []string{"binlog.000002", "binlog.000001"} {
		err := log.Writer().BeginGeneration(relaylog.Generation{Continues: i > 0}, name)
		for _, e := range binlogtest.NewFile(name, uint32(i), gtid.Set{}).Events(binlog.FirstOffset) {
			err = errors.Join(err, log.Writer().Append(e))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for primaryHas, refused := range map[string]bool{"binlog.000001": false, "binlog.000002": true} {
		s := &Sender{Log: log, Source: oneFile{name: primaryHas}}
		r, err := s.open(t.Context(), nil, &Request{Start: binlog.Position{File: "binlog.000002", Offset: binlog.FirstOffset}})
		if err == nil {
			r.Close()
		}
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "gen1-binlog.000002 or gen2-binlog.000002") {
			t.Errorf("with %s on the primary: %v", primaryHas, err)
		}
	}
}

func TestPrimaryIsAskedWithoutTheGeneration(t *testing.T) {
	s := &Sender{Source: oneFile{name: "binlog.000003"}}
	for name, want := range map[string]bool{"binlog.000003": false, "gen2-binlog.000003": false, "gen2-binlog.000004": true} {
		if got := s.sourceLacks(t.Context(), &Request{Start: binlog.Position{File: name, Offset: 900}}); got != want {
			t.Errorf("%s counts as lacking: %v", name, got)
		}
	}
}
