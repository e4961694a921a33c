package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/relaylog"
)

// survey looks at every address at once. It returns the servers that may be
// followed, in the order of their addresses, and why the others may not.
func (f *Follower) survey(ctx context.Context, cfg *conf.Upstream) (found []*server, _ error) {
	servers, faults := make([]*server, len(cfg.Addresses)), make([]error, len(cfg.Addresses))
	var group sync.WaitGroup
	for i, address := range cfg.Addresses {
		group.Go(func() {
			faults[i] = ask(ctx, cfg, address, func(conn *Conn) (err error) {
				if servers[i], err = readServer(conn, cfg, address); err != nil {
					return cmp.Or(f.checkEmptyLoop(conn, cfg), err)
				}
				return f.checkLoop(servers[i])
			})
		})
	}
	group.Wait()
	for i, err := range faults {
		if err == nil {
			found = append(found, servers[i])
		} else {
			faults[i] = fmt.Errorf("%s: %w", cfg.Addresses[i], err)
		}
	}
	return found, errors.Join(faults...)
}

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
