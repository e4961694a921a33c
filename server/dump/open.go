package dump

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/relaylog"
)

const (
	// A reader that is ahead is nearly always ahead by milliseconds. Only after
	// askAfter is the primary asked, and then once in askInterval.
	askAfter    = 200 * time.Millisecond
	askInterval = 3 * time.Second
	// nonBlockingPatience bounds the wait of a reader that expects none.
	nonBlockingPatience = 10 * time.Second
	archiveRetry        = time.Second
	// setTextLimit keeps an error inside the 512 bytes that a client shows.
	setTextLimit = 150
)

// anyFile is the Mirror of a relay that has no particular file in mind.
const anyFile = "any"

// open finds where a dump starts. A reader that is ahead of the relay waits,
// until the relay has its coordinate or the primary says that there is none.
func (s *Sender) open(ctx context.Context, conn *wire.Conn, req *Request) (*relaylog.Reader, error) {
	if req.Start.Offset < binlog.FirstOffset && (!req.ByGTID || req.Start.File != "") {
		return nil, fatal("Client requested source to start replication from position < 4")
	}
	began := time.Now()
	ask := time.NewTimer(askAfter)
	defer ask.Stop()
	var beat <-chan time.Time
	if req.IsMysqld {
		beat = time.Tick(req.Heartbeat) // nil if it wants none
	}
	for denied := false; ; {
		changed := s.Log.Changed()
		reader, err := s.locate(req)
		if err == nil {
			if err = s.checkNotAhead(ctx, req, reader.File()); err != nil {
				reader.Close()
				reader = nil
			}
		}
		if req.IsMysqld && req.blocks() {
			if reader, err = readable(reader, err); errors.Is(err, relaylog.ErrArchiveAway) {
				if err := s.awaitArchive(ctx, conn, req); err != nil {
					return nil, err
				}
				continue
			}
		}
		if !errors.Is(err, relaylog.ErrNotYet) || denied {
			return reader, s.refusal(req, err)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-changed:
			time.Sleep(time.Millisecond) // a busy log must not keep this loop spinning
		case <-beat:
			if err := s.keepAlive(conn, req); err != nil {
				return nil, err
			}
		case <-ask.C:
			if !req.blocks() && time.Since(began) > nonBlockingPatience {
				end, _ := s.Log.End()
				if req.Mirror != "" {
					// Another relay would take error 1236 for "no such coordinate", and pass that on.
					return nil, relaylog.ErrNotYet
				}
				return nil, fatal("The relay is behind this coordinate: its log ends at %v; try again when it has caught up", end)
			}
			denied = s.sourceLacks(ctx, req)
			ask.Reset(askInterval)
		}
	}
}

// checkNotAhead refuses a name that was found in an old generation if the new
// primary has it too, in a file that the relay has yet to reach.
func (s *Sender) checkNotAhead(ctx context.Context, req *Request, found relaylog.File) error {
	coming, may := s.Log.MayComeAgain(found)
	if !may || req.Start.File != found.Name || req.Mirror != "" || s.Source.HasPosition(ctx, req.Start) != relaylog.Yes {
		return nil
	}
	return &relaylog.AmbiguousError{Choices: []string{found.QualifiedName(), coming.QualifiedName()}}
}

// keepAlive keeps a waiting mysqld from using up its reconnects. A heartbeat
// would need a position; a Stop is dropped on arrival and moves none.
func (s *Sender) keepAlive(conn *wire.Conn, req *Request) error {
	stop := req.declaredFormat().AppendEvent(nil, binlog.Header{Kind: binlog.KindStop, ServerID: s.ServerID, Flags: binlog.FlagArtificial})
	return errors.Join(conn.WritePacket(eventPrefix, stop), conn.Flush())
}

// readable fails a reader whose first bytes the archive does not send. A mysqld
// that got as far as the opening events would otherwise come back with no pause.
func readable(reader *relaylog.Reader, err error) (*relaylog.Reader, error) {
	if err == nil && reader.File().Remote {
		if _, err := reader.Peek(); errors.Is(err, relaylog.ErrArchiveAway) {
			reader.Close()
			return nil, err
		}
	}
	return reader, err
}

// awaitArchive holds a mysqld between two tries of an archive that is away.
func (s *Sender) awaitArchive(ctx context.Context, conn *wire.Conn, req *Request) error {
	if err := s.keepAlive(conn, req); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(archiveRetry):
		return nil
	}
}

func (s *Sender) locate(req *Request) (*relaylog.Reader, error) {
	if end, _ := s.Log.End(); end.File == "" {
		return nil, relaylog.ErrNotYet
	}
	if mode := s.Source.Variables(); req.ByGTID && mode != nil && mode["gtid_mode"] != "ON" {
		return nil, fatal("The replication sender thread cannot start in AUTO_POSITION mode: this server has GTID_MODE = %s instead of ON.", mode["gtid_mode"])
	}
	if req.ByGTID && req.Start.File == "" {
		if !s.unknownGTIDs(req).IsEmpty() {
			return nil, relaylog.ErrNotYet
		}
		return s.Log.OpenByGTID(req.Have)
	}
	at := relaylog.Coordinate{Position: req.Start, Wraps: !req.ByGTID && req.Mirror == "", Anywhere: req.counted}
	switch {
	case at.File == "":
		oldest, err := s.Log.OpenOldest()
		if err != nil || at.Offset == binlog.FirstOffset {
			return oldest, err
		}
		defer oldest.Close()
		at.File = oldest.File().QualifiedName()
	case req.Mirror == anyFile:
		for _, f := range slices.Backward(s.Log.Files()) {
			if f.Name == at.File {
				at.File = f.QualifiedName()
			}
		}
	default:
		at.Fingerprint = relaylog.Fingerprint(req.Mirror)
	}
	return s.Log.OpenAt(at)
}

// unknownGTIDs returns the primary's own GTIDs that the reader has and the relay
// has not. Were they never issued, the reader would skip the transactions that
// come to bear them.
func (s *Sender) unknownGTIDs(req *Request) gtid.Set {
	generations := s.Log.Generations()
	if len(generations) == 0 {
		return gtid.Set{}
	}
	_, executed := s.Log.End()
	return req.Have.From(generations[len(generations)-1].Source).Subtract(executed)
}

func (s *Sender) sourceLacks(ctx context.Context, req *Request) bool {
	if req.Start.File != "" {
		plain := binlog.Position{File: relaylog.SourceName(req.Start.File), Offset: req.Start.Offset}
		return s.Source.HasPosition(ctx, plain) == relaylog.No
	}
	unknown := s.unknownGTIDs(req)
	return !unknown.IsEmpty() && s.Source.HasGTIDs(ctx, unknown) == relaylog.No
}

// refusal words a failed search. Each text starts as MySQL's does, since tools match on those.
func (s *Sender) refusal(req *Request, err error) error {
	if purged, ok := errors.AsType[*relaylog.PurgedError](err); ok {
		return purgedError(purged.Missing)
	}
	if ambiguous, ok := errors.AsType[*relaylog.AmbiguousError](err); ok {
		return fatal("The primary has changed, or the file is larger than 4 GiB, and %v is ambiguous: %v", req.Start, ambiguous)
	}
	notYet := errors.Is(err, relaylog.ErrNotYet)
	_, _, stored := s.Log.Find(req.Start.File)
	switch {
	case notYet && req.ByGTID && req.Start.File == "":
		return fatal("Replica has more GTIDs than the source has, using the source's SERVER_UUID: the primary never issued %.*s. Its log may have been reset or cut short; rebuild the replica, or bring those transactions to the primary",
			setTextLimit, s.unknownGTIDs(req))
	case errors.Is(err, relaylog.ErrPastEnd), notYet && stored:
		return fatal("Client requested source to start replication from position > file size: %v; SHOW BINARY LOGS gives the sizes", req.Start)
	case errors.Is(err, relaylog.ErrUnknownFile), notYet:
		return fatal("Could not find first log file name in binary log index file: the relay has no %.200q; SHOW BINARY LOGS lists its files", req.Start.File)
	case errors.Is(err, relaylog.ErrInsideEvent):
		return fatal("bogus data in log event: %v is not the start of an event; SHOW BINLOG EVENTS lists the positions", req.Start)
	}
	return forReader(err)
}

func purgedError(missing gtid.Set) error {
	return fatal("Cannot replicate because the source purged required binary logs. Replicate the missing transactions from elsewhere, or provision a new replica from backup. The missing transactions are '%.*s'",
		2*setTextLimit, missing)
}
