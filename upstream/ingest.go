package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/relaylog"
)

// ingest stores the stream's events until something fails, and returns what.
func (f *Follower) ingest(ctx context.Context, s *server, st *stream) error {
	w := f.log.Writer()
	f.logger.Info("following", zap.String("address", s.address), zap.String("version", s.variables["version"]), zap.Stringer("from", w.Position()), zap.Bool("semi_sync", st.semiSync))
	if s.cfg.SemiSync && !st.semiSync {
		f.logger.Warn("semi_sync is set, but the source has no semi-sync plugin: following without it until it has one", zap.String("address", s.address))
	}
	f.adopt(s)
	f.meter.restart()
	f.update(func(status *Status) {
		*status = Status{Address: s.address, Connected: true, SemiSync: st.semiSync, Since: time.Now(), Connects: status.Connects + 1, Changed: status.Changed}
	})
	defer func() {
		f.following.Store(nil)
		f.above.Store("")
		f.update(func(status *Status) { status.Connected, status.SemiSync, status.Since = false, false, time.Now() })
	}()

	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, st.close)()
	ackDue := make(chan struct{}, 1)
	group.Go(func() error { return f.store(st, w, ackDue) })
	group.Go(func() error { return acknowledge(ctx, st, w, ackDue) })
	group.Go(func() error { return f.watch(ctx, s, st.semiSync) })
	err := group.Wait()
	// Whole transactions that arrived with the failure are kept, and served at once.
	if failed := w.Rewind(); failed != nil && !errors.Is(err, failed) {
		return errors.Join(err, failed)
	}
	return err
}

// store is the loop that every event passes through. It writes once for each
// batch, and waits for a sync only where a file begins unannounced.
func (f *Follower) store(st *stream, w *relaylog.Writer, ackDue chan<- struct{}) error {
	var arrived batch
	st.inBatches(func() (bool, error) {
		if err := w.Flush(); err != nil {
			return false, err
		}
		awaited := arrived.wantsAck
		if awaited {
			select {
			case ackDue <- struct{}{}:
			default: // the one that is due will cover this too
			}
		}
		f.meter.record(&arrived)
		return awaited, nil
	})
	for {
		e, wantsAck, err := st.next()
		if err != nil {
			return cmp.Or(w.Flush(), fmt.Errorf("at %v: %w", w.Position(), err))
		}
		arrived.add(e, wantsAck)
		switch {
		case e.Kind().IsHeartbeat():
			f.heartbeats.Add(1)
			err = w.Idle()
		case e.IsArtificialRotate():
			err = beginFile(st, w, e)
		default:
			err = w.Append(e)
		}
		if err != nil {
			return err
		}
	}
}

func beginFile(st *stream, w *relaylog.Writer, rotate binlog.Event) error {
	err := st.format.Verify(rotate)
	var next binlog.Position
	if err == nil {
		next, err = st.format.ParseRotate(rotate)
	}
	if err == nil && next.Offset != binlog.FirstOffset {
		err = fmt.Errorf("it leads to %v, past bytes that a mirror needs", next)
	}
	if err != nil {
		return fmt.Errorf("a bad Rotate after %v: %w", w.Position(), err)
	}
	return w.BeginFile(next.File)
}

// acknowledge tells a semi-sync primary how far the log is synced. What arrives
// during one sync shares the next.
func acknowledge(ctx context.Context, st *stream, w *relaylog.Writer, due <-chan struct{}) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-due:
		}
		synced, err := w.Sync()
		if err != nil {
			return err
		}
		if err := st.acknowledge(synced); err != nil {
			return fmt.Errorf("acknowledging %v: %w", synced, err)
		}
	}
}
