package relaylog

import (
	"context"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
)

// Run syncs, archives and purges in the background until ctx ends.
func (l *Log) Run(ctx context.Context) error {
	var group errgroup.Group
	group.Go(func() error {
		// The writer reports a failed sync, and mends it.
		repeat(ctx, l.options.SyncInterval, l.syncDue, func() { _, _ = l.writer.Sync() })
		return nil
	})
	if l.archive != nil {
		group.Go(func() error {
			l.archive.run(ctx)
			return nil
		})
	}
	repeat(ctx, time.Second, l.purgeDue, func() {
		if err := l.retain(time.Now()); err != nil {
			l.logger.Error("cannot remove old files", zap.Error(err))
		}
	})
	return group.Wait()
}

// repeat calls do at each interval, if there is one, and whenever it is due.
func repeat(ctx context.Context, interval time.Duration, due <-chan struct{}, do func()) {
	var tick <-chan time.Time
	if interval > 0 {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		tick = ticker.C
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-due:
		}
		do()
	}
}

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
