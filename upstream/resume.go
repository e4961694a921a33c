package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog"
)

// errOtherLog means that a server cannot go on where the stored log ends.
var errOtherLog = errors.New("it cannot continue the stored log")

// resume follows s from the end of the stored log, if it has the same log.
func (f *Follower) resume(ctx context.Context, s *server, tail relaylog.Tail) error {
	err := f.resumeInFile(ctx, s, tail)
	if errors.Is(err, errOtherLog) && isRefusal(err) && !f.moved(tail) {
		return cmp.Or(f.resumeInNextFile(ctx, s), err)
	}
	return err
}

// resumeInNextFile is for a source that has purged the last stored file, when
// that is whole and names the next. It returns nil if there is no such proof.
func (f *Follower) resumeInNextFile(ctx context.Context, s *server) error {
	w := f.log.Writer()
	ending, err := w.Ending()
	if err != nil || ending.Next == "" {
		return err
	}
	req := request{start: binlog.Position{File: ending.Next, Offset: binlog.FirstOffset}}
	look, err := s.dump(ctx, req)
	if isRefusal(err) {
		return nil
	}
	if err != nil {
		return err
	}
	req.fingerprint, err = look.readFormat()
	var previous gtid.Set
	if err == nil {
		previous, err = look.readPrevious()
	}
	if look.close(); err != nil || !ending.LeadsTo(look.start.File, &look.format, previous) {
		return err
	}
	return f.startFile(ctx, s, req, func(st *stream) error { return w.BeginFile(st.start.File) })
}

func (f *Follower) resumeInFile(ctx context.Context, s *server, tail relaylog.Tail) error {
	look := request{start: binlog.Position{File: tail.End.File, Offset: tail.Overlap}, fingerprint: tail.Fingerprint}
	req := f.asReplica(s, look)
	if req.semiSync {
		// The request itself acknowledges its position. In another log that
		// would release commits which the relay does not have.
		st, err := f.prove(ctx, s, look, tail)
		if err != nil {
			return err
		}
		st.close()
	}
	st, err := f.prove(ctx, s, req, tail)
	if err != nil {
		return err
	}
	defer st.close()
	source := s.source()
	if st.generation != nil {
		source = st.generation.Source
	}
	if source != tail.Generation.Source {
		if err := f.log.SetSource(source); err != nil {
			return err
		}
	}
	err = f.ingest(ctx, s, st)
	if isRefusal(err) && !f.moved(tail) {
		return fmt.Errorf("%w after %v: %w", errOtherLog, tail.End, err)
	}
	return err
}

// prove opens a dump and compares its start with the end of the stored log. A
// uuid or a file name would prove nothing: both outlast a reset or a restore.
func (f *Follower) prove(ctx context.Context, s *server, req request, tail relaylog.Tail) (*stream, error) {
	st, err := s.dump(ctx, req)
	if err == nil {
		if err = f.compare(st, tail); err != nil {
			st.close()
		}
	}
	if isRefusal(err) || errors.Is(err, errDumpEnded) && req.replica == nil {
		err = fmt.Errorf("%w, which ends at %v: %w", errOtherLog, tail.End, err)
	}
	return st, err
}

func (f *Follower) compare(st *stream, tail relaylog.Tail) error {
	fingerprint, err := st.readFormat()
	if err != nil {
		return err
	}
	if st.start.File != tail.End.File || fingerprint != tail.Fingerprint {
		return fmt.Errorf("%w: its %s is a different file", errOtherLog, tail.End.File)
	}
	stored, err := f.log.OpenFile(relaylog.File{Generation: tail.Generation.Number, Name: tail.End.File})
	if err != nil {
		return err
	}
	defer stored.Close()
	stored.SeekTo(max(tail.Overlap, binlog.FirstOffset+binlog.Offset(len(st.format.Description()))))
	for stored.Offset() < tail.End.Offset {
		at := stored.Position()
		theirs, wantsAck, err := st.nextStored()
		if err != nil {
			return err
		}
		ours, err := stored.Next()
		if err != nil {
			return stored.Fault(err)
		}
		if !bytes.Equal(ours, theirs) {
			if st.format.Verify(theirs) != nil {
				return fmt.Errorf("the event at %v arrived corrupt", at) // which says nothing of the log
			}
			return fmt.Errorf("%w: the event at %v differs", errOtherLog, at)
		}
		if wantsAck {
			if err := st.acknowledge(stored.Position()); err != nil {
				return err
			}
		}
	}
	return nil
}
