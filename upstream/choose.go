package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/relaylog"
)

// choose follows one of the servers until that fails. It stays with the stored
// log if a live server has it, and otherwise turns to the one live server.
func (f *Follower) choose(ctx context.Context, servers []*server, unreachable error) error {
	candidates := slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return !s.live() })
	mayTurn := len(candidates) > 0 || len(servers[0].cfg.Addresses) == 1 // a lone address may be a replica by intent
	if len(candidates) == 0 {
		candidates = servers // they may still have the rest of the stored log
	}

	faults := []error{unreachable}
	tail, stored := f.log.Writer().Tail()
	if stored {
		for _, s := range laggardsLast(ctx, candidates, tail.End) {
			err := f.resume(ctx, s, tail)
			if err = fmt.Errorf("%s: %w", s.address, err); errors.Is(err, errOtherLog) {
				faults = append(faults, err)
				continue
			}
			if f.moved(tail) || len(candidates) == 1 || errors.Is(err, errMoveOn) || ctx.Err() != nil {
				return err
			}
			// It may have the stored log, so it is too early to turn to another.
			faults, mayTurn = append(faults, err), false
			if err := f.log.Writer().Rewind(); err != nil {
				return err
			}
		}
	}
	if !mayTurn {
		return errors.Join(append(faults, errors.New("waiting for a writable server among upstream.addresses"))...)
	}
	s := candidates[0]
	if i := slices.IndexFunc(candidates, func(t *server) bool { return t.source() != s.source() }); i >= 0 {
		return fmt.Errorf("both %s and %s are writable: set read_only on all but the primary", s.address, candidates[i].address)
	}
	if !stored {
		return fmt.Errorf("%s: %w", s.address, f.begin(ctx, s))
	}
	err := f.failOver(ctx, s, tail)
	if _, unproven := errors.AsType[*unprovenError](err); unproven {
		return errors.Join(append(faults[1:], err)...)
	}
	return fmt.Errorf("%s: %w", s.address, err)
}

// laggardsLast moves back the relays whose logs seem to end before end, since
// each would keep the dump waiting until it has caught up.
func laggardsLast(ctx context.Context, servers []*server, end binlog.Position) []*server {
	var ready, behind []*server
	for _, s := range servers {
		if len(servers) > 1 && s.isRelay() && s.endsBefore(ctx, end) {
			behind = append(behind, s)
		} else {
			ready = append(ready, s)
		}
	}
	return append(ready, behind...)
}

// moved reports whether anything has been stored since tail.
func (f *Follower) moved(tail relaylog.Tail) bool {
	now, _ := f.log.Writer().Tail()
	return now.End != tail.End || now.Generation.Number != tail.Generation.Number
}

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
		if start.File, err = s.newestFile(ctx); err != nil {
			return err
		}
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
