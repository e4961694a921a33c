package dump

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mysql-relay/relay/relaylog"
)

// maxHandful is the most that a courier sends to one reader in a round.
const maxHandful = 64 << 10

// couriers deliver new transactions to the readers that wait at the end of the
// log. Going round them in turn costs less than waking a goroutine for each,
// and is fair: nobody waits longer than one round, and the longer a round takes
// the more each write carries. A courier never waits for a reader. Whatever
// takes more than a quick write goes back to the reader's own goroutine.
type couriers struct {
	mu   sync.Mutex // guards all, and each courier's streams
	all  []*courier
	busy atomic.Int32 // couriers in the middle of a round
}

type courier struct {
	streams []*stream // replaced, never changed in place
	stop    chan struct{}
	stopped chan struct{}
}

// parking is the part of a stream's state that lends it to a courier.
type parking struct {
	courier *courier
	// turn is held by whoever works on the stream: its own goroutine, except while parked.
	turn     sync.Mutex
	recalled bool          // the courier has given it back
	recall   chan struct{} // says so
	fault    error         // that the courier met
}

// maxCouriers leaves half the cores to ingest, and to readers that are catching up.
var maxCouriers = sync.OnceValue(func() int { return max(1, runtime.GOMAXPROCS(0)/2) })

// giveWay pauses a reader that is far behind while every courier is at work.
// Go's scheduler has no priorities, and looks at the network only every 10 ms
// while anything can run. The reader still gets a window for each pause.
func (c *couriers) giveWay(r *relaylog.Reader) {
	if r.Limit()-r.Offset() > maxHandful && int(c.busy.Load()) >= maxCouriers() {
		time.Sleep(time.Millisecond)
	}
}

// join gives the stream to the least busy courier.
func (c *couriers) join(st *stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.all) < maxCouriers() {
		fresh := &courier{stop: make(chan struct{}), stopped: make(chan struct{})}
		c.all = append(c.all, fresh)
		go c.run(fresh, st.Log)
	}
	st.courier = slices.MinFunc(c.all, func(a, b *courier) int { return len(a.streams) - len(b.streams) })
	st.courier.streams = append(st.courier.streams, st)
}

// leave takes the stream from its courier, which ends with its last one.
func (c *couriers) leave(st *stream) {
	if st.courier == nil {
		return
	}
	c.mu.Lock()
	own := st.courier
	own.streams = slices.DeleteFunc(slices.Clone(own.streams), func(other *stream) bool { return other == st })
	idle := len(own.streams) == 0
	if idle {
		c.all = slices.DeleteFunc(c.all, func(other *courier) bool { return other == own })
	}
	c.mu.Unlock()
	if idle {
		close(own.stop)
		<-own.stopped
	}
}

func (c *couriers) run(own *courier, log *relaylog.Log) {
	defer close(own.stopped)
	for {
		changed := log.Changed()
		c.mu.Lock()
		streams := own.streams
		c.mu.Unlock()
		now := time.Now()
		c.busy.Add(1)
		for _, st := range streams {
			if st.turn.TryLock() {
				st.deliver(now)
				st.turn.Unlock()
			}
		}
		c.busy.Add(-1)
		select {
		case <-changed:
		case <-own.stop:
			return
		}
	}
}

// deliver runs on the courier's goroutine.
func (st *stream) deliver(now time.Time) {
	if st.recalled {
		return
	}
	r := st.reader
	state, _ := r.Refresh()
	if state == relaylog.LogEnded {
		return
	}
	// As in sendMore, the filter is looked up after the log.
	f, err := st.userFilter(&st.req)
	quick := state == relaylog.More && r.Limit()-r.Offset() <= maxHandful && f == nil && err == nil
	if quick {
		if st.fault = st.sendStored(r.Limit()); st.fault == nil {
			st.fault = st.rest(now)
		}
		st.req.Progress.note(r)
	}
	if !quick || st.fault != nil || st.conn.Backlogged() {
		st.recalled = true
		st.recall <- struct{}{}
	}
}

// wait sleeps at the end of the log, until the stream needs its own goroutine again.
func (st *stream) wait(ctx context.Context, changed <-chan struct{}) error {
	if err := st.beforeSleep(st.idlePosition); err != nil {
		return err
	}
	if st.rewriter != nil || !st.conn.Hurry() {
		st.sleep(ctx, changed)
		return nil
	}
	if st.courier == nil {
		st.couriers.join(st)
	}
	st.turn.Unlock()
	// Or the courier may have come by too early. It sees a change before the channel is closed.
	if st.Log.Changed() == changed {
		st.sleep(ctx, st.recall)
	}
	st.turn.Lock()
	select {
	case <-st.recall:
	default:
	}
	st.recalled = false
	if err := st.conn.Settle(); err != nil {
		return broken(err)
	}
	return st.fault
}
