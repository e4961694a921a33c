package relaylog

import (
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

// rotationSeconds is how much later than a Rotate the next file may be stamped.
const rotationSeconds = 2

// Ending is what the end of a file says about the next one.
type Ending struct {
	Next     string // "" unless the file ends in a Rotate
	rotate   binlog.Header
	created  uint32 // of the file that ends
	executed gtid.Set
}

// Ending describes the end of the newest file.
func (w *Writer) Ending() (Ending, error) { return w.log.view().newest().ending() }

func (s *segment) ending() (Ending, error) {
	end, err := s.lastCheckpoint()
	if err != nil {
		return Ending{}, err
	}
	return s.endingAt(end)
}

func (s *segment) lastCheckpoint() (seekindex.Checkpoint, error) {
	if v := s.log.view(); v.newest() == s {
		return v.end, nil
	}
	checkpoints, err := s.checkpoints()
	if err != nil {
		return seekindex.Checkpoint{}, err
	}
	return checkpoints[len(checkpoints)-1], nil
}

// Announced returns the next file's name if the reader stands just after the
// Rotate that gives it, or else "".
func (r *Reader) Announced() (string, error) {
	end, err := r.segment.lastCheckpoint()
	if err != nil || end.Offset != r.Offset() {
		return "", err
	}
	ending, err := r.segment.endingAt(end)
	return ending.Next, err
}

func (s *segment) endingAt(end seekindex.Checkpoint) (Ending, error) {
	r, err := openReader(s)
	if err != nil {
		return Ending{}, err
	}
	defer r.Close()
	ending := Ending{created: r.head.created(), executed: r.Previous().Union(end.GTIDs)}
	r.SeekTo(end.LastEvent)
	e, err := r.Peek()
	if err == nil && e.Kind() == binlog.KindRotate {
		var next binlog.Position
		next, err = r.Format().ParseRotate(e)
		ending.Next, ending.rotate = next.File, e.Header()
	}
	if err != nil {
		return Ending{}, r.Fault(err)
	}
	return ending, nil
}

// LeadsTo reports whether a file is the very one that the Rotate announced: the
// same server made it at that moment, after the same GTIDs.
func (e Ending) LeadsTo(name string, format *binlog.Format, previous gtid.Set) bool {
	made := format.Description().Header()
	return name == e.Next && made.ServerID == e.rotate.ServerID && made.Timestamp-e.rotate.Timestamp <= rotationSeconds && previous.Equal(e.executed)
}

// mayLeadTo is LeadsTo, but also admits a later file: after a shutdown, a crash
// or a rotation that was slow.
func (e Ending) mayLeadTo(name string, format *binlog.Format, previous gtid.Set) bool {
	if e.Next != "" && (e.Next != name || previous.IsEmpty()) {
		return e.LeadsTo(name, format, previous)
	}
	return e.created <= format.Description().Timestamp() && previous.Equal(e.executed)
}
