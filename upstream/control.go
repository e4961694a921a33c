package upstream

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
)

// order is START REPLICA or STOP REPLICA on its way to Run.
type order struct {
	run  bool
	done chan struct{}
}

// Run follows until ctx ends, except between SetRunning(false) and SetRunning(true).
func (f *Follower) Run(ctx context.Context) {
	stop := f.launch(ctx)
	defer func() { stop() }()
	for {
		select {
		case <-ctx.Done():
			return
		case o := <-f.orders:
			if o.run == f.Status().Stopped {
				stop()
				f.update(func(s *Status) {
					if s.Stopped, s.Since = !o.run, time.Now(); o.run {
						s.Error, s.ErrorCode, s.ErrorAt = "", 0, time.Time{}
					}
				})
				f.logger.Info("an admin has started or stopped following", zap.Bool("following", o.run))
				if o.run {
					stop = f.launch(ctx)
				}
			}
			close(o.done)
		}
	}
}

// launch starts following, and returns the function that ends it and waits.
func (f *Follower) launch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { f.keepFollowing(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// SetRunning starts or stops following. After a stop has returned, nothing more
// is stored. A restart of the relay starts again.
func (f *Follower) SetRunning(ctx context.Context, run bool) error {
	o := order{run, make(chan struct{})}
	select {
	case f.orders <- o:
		<-o.done
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
