package upstream

import (
	"context"
	"math"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog"
)

// HasPosition asks the followed server whether it has such a position.
func (f *Follower) HasPosition(ctx context.Context, pos binlog.Position) relaylog.Answer {
	if pos.Offset > math.MaxUint32 {
		return relaylog.NoAnswer // a dump request cannot name it
	}
	return f.answer(ctx, func(s *server) relaylog.Answer { return s.wouldSend(ctx, request{start: pos}) })
}

// HasGTIDs asks the followed server whether the primary has issued all of set.
func (f *Follower) HasGTIDs(ctx context.Context, set gtid.Set) relaylog.Answer {
	return f.answer(ctx, func(s *server) relaylog.Answer {
		h, err := s.history(ctx)
		if err != nil {
			return relaylog.NoAnswer
		}
		if h.executed.Contains(set) {
			return relaylog.Yes
		}
		// A dump has the last word: a mysqld counts what is logged and not yet
		// committed, and a relay that is behind asks its own source.
		return s.wouldSend(ctx, request{have: new(h.executed.Union(set))})
	})
}

// answer asks one question at a time, however many readers are waiting.
func (f *Follower) answer(ctx context.Context, question func(*server) relaylog.Answer) relaylog.Answer {
	select {
	case f.asking <- struct{}{}:
		defer func() { <-f.asking }()
	case <-ctx.Done():
		return relaylog.NoAnswer
	}
	if s := f.following.Load(); s != nil && f.Following() {
		return question(s)
	}
	return relaylog.NoAnswer
}

func (s *server) wouldSend(ctx context.Context, req request) relaylog.Answer {
	switch err := s.look(ctx, req); {
	case err == nil:
		return relaylog.Yes
	case isRefusal(err):
		return relaylog.No
	}
	return relaylog.NoAnswer
}
