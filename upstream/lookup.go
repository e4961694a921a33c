package upstream

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog"
)

// LacksPosition reports whether the followed server says that it has no such
// position. It is false whenever there is no answer.
func (f *Follower) LacksPosition(ctx context.Context, pos binlog.Position) bool {
	return pos.Offset <= math.MaxUint32 && f.answer(ctx, func(s *server) bool { return isRefusal(s.look(ctx, request{start: pos})) })
}

// HasPosition reports whether the followed server says that it has such a
// position. It too is false whenever there is no answer.
func (f *Follower) HasPosition(ctx context.Context, pos binlog.Position) bool {
	return pos.Offset <= math.MaxUint32 && f.answer(ctx, func(s *server) bool { return s.look(ctx, request{start: pos}) == nil })
}

// LacksGTIDs reports whether the primary says that it has not issued all of set.
func (f *Follower) LacksGTIDs(ctx context.Context, set gtid.Set) bool {
	return f.answer(ctx, func(s *server) bool {
		h, err := s.history(ctx)
		if err != nil || h.executed.Contains(set) {
			return false
		}
		// A dump has the last word: a mysqld counts what is logged and not yet
		// committed, and a relay that is behind asks its own source.
		all := h.executed.Union(set)
		return isRefusal(s.look(ctx, request{have: &all}))
	})
}

// answer asks one question at a time, however many readers are waiting.
func (f *Follower) answer(ctx context.Context, question func(*server) bool) bool {
	select {
	case f.asking <- struct{}{}:
		defer func() { <-f.asking }()
	case <-ctx.Done():
		return false
	}
	s := f.following.Load()
	return s != nil && f.Following() && question(s)
}

// look returns nil if the server would send that dump.
func (s *server) look(ctx context.Context, req request) error {
	st, err := s.dump(ctx, req)
	if err == nil {
		st.close()
	}
	return err
}

// Fetcher returns a way to fetch whole files from the first address that has them.
func Fetcher(cfg *conf.Upstream) relaylog.Fetch {
	return func(ctx context.Context, name string, fingerprint relaylog.Fingerprint, each func(binlog.Event) error) error {
		var faults []error
		for _, address := range cfg.Addresses {
			st, err := openFile(ctx, cfg, address, name, fingerprint)
			if err == nil {
				defer st.close()
				return st.readFile(each)
			}
			faults = append(faults, fmt.Errorf("%s: %w", address, err))
		}
		return errors.Join(faults...)
	}
}

func lookAt(ctx context.Context, cfg *conf.Upstream, address string) (s *server, _ error) {
	err := ask(ctx, cfg, address, func(conn *Conn) (err error) {
		s, err = readServer(conn, cfg, address)
		return err
	})
	return s, err
}

func openFile(ctx context.Context, cfg *conf.Upstream, address, name string, want relaylog.Fingerprint) (*stream, error) {
	s, err := lookAt(ctx, cfg, address)
	if err != nil {
		return nil, err
	}
	st, err := s.dump(ctx, request{start: binlog.Position{File: name, Offset: binlog.FirstOffset}, fingerprint: want})
	if err != nil {
		return nil, err
	}
	got, err := st.readFormat()
	if err == nil && got != want {
		err = fmt.Errorf("its %s is a different file", name)
	}
	if err != nil {
		st.close()
		return nil, err
	}
	return st, nil
}

func (st *stream) readFile(each func(binlog.Event) error) error {
	for e := st.format.Description(); !e.IsArtificialRotate(); {
		err := each(e)
		if err != nil {
			return err
		}
		// The caller knows how long the file must be, so any end that the source states will do.
		if e, _, err = st.nextStored(); errors.Is(err, errDumpEnded) || isRefusal(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}
