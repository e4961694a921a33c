package upstream

import (
	"context"
	"fmt"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/relaylog"
)

// begin starts a log that continues none, where upstream.start says.
func (f *Follower) begin(ctx context.Context, s *server) error {
	h, err := s.history(ctx)
	if err != nil {
		return err
	}
	start := binlog.Position{File: s.cfg.Start, Offset: binlog.FirstOffset}
	switch start.File {
	case conf.StartEarliest:
		start.File = ""
	case conf.StartLatest:
		end, err := s.logEnd(ctx)
		if err != nil {
			return fmt.Errorf(`%w; start = "latest" needs the REPLICATION CLIENT privilege`, err)
		}
		start.File = end.File
	}
	err = f.startGeneration(ctx, s, request{start: start}, relaylog.Generation{Source: s.source(), Inherited: h.purged})
	if _, stored := f.log.Writer().Tail(); !stored && isRefusal(err) {
		return fmt.Errorf("cannot start at upstream.start = %q: %w", s.cfg.Start, err)
	}
	return err
}

func (f *Follower) startGeneration(ctx context.Context, s *server, req request, g relaylog.Generation) error {
	return f.startFile(ctx, s, req, func(st *stream) error {
		// A relay's variables and GTID sets describe its whole log, not this file's primary.
		if theirs := st.generation; theirs != nil {
			g.Source, g.Series = theirs.Source, theirs.Series
			g.Repeats = g.Repeats.Subtract(theirs.Inherited.Subtract(theirs.Repeats))
			if !g.Continues {
				g.Inherited = theirs.Inherited
			}
		}
		return f.log.Writer().BeginGeneration(g, st.start.File)
	})
}

// startFile follows s from the start of a file, which begin announces to the log.
func (f *Follower) startFile(ctx context.Context, s *server, req request, begin func(*stream) error) error {
	st, err := s.dump(ctx, f.asReplica(s, req))
	if err != nil {
		return err
	}
	defer st.close()
	fingerprint, err := st.readFormat()
	if err != nil {
		return err
	}
	if req.fingerprint != "" && fingerprint != req.fingerprint {
		return fmt.Errorf("%s has just been replaced on the source", st.start.File)
	}
	if err := begin(st); err != nil {
		return err
	}
	if err := f.log.Writer().Append(st.format.Description()); err != nil {
		return err
	}
	return f.ingest(ctx, s, st)
}

func (f *Follower) asReplica(s *server, req request) request {
	req.replica, req.semiSync = &f.identity, s.cfg.SemiSync && s.offersSemiSync()
	return req
}
