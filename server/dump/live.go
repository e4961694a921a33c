package dump

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/mysql-relay/relay/relaylog"
)

// couriers deliver new transactions to the readers that wait at the end of the
// log. Going round them in turn costs less than waking a goroutine for each,
// and is fair: nobody waits longer than one round, and the longer a round takes
// the more each write carries. A courier never waits for a reader. Whatever
// takes more than a quick write goes back to the reader's own goroutine.
type couriers struct {
	mu   sync.Mutex // guards the rest, and each courier's streams
	all  []*courier
	busy int           // couriers in the middle of a round
	done chan struct{} // closed when a round ends; nil unless someone waits for that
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

// awaitRound waits for a round to end if every courier is at work, and reports whether it had to.
func (c *couriers) awaitRound() bool {
	c.mu.Lock()
	if c.busy < maxCouriers() {
		c.mu.Unlock()
		return false
	}
	if c.done == nil {
		c.done = make(chan struct{})
	}
	done := c.done
	c.mu.Unlock()
	<-done
	return true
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
	bag := &satchel{parcels: map[label]*parcel{}}
	for {
		changed := log.Changed()
		c.goRound(own, bag)
		select {
		case <-changed:
		case <-own.stop:
			return
		}
	}
}

func (c *couriers) goRound(own *courier, bag *satchel) {
	c.mu.Lock()
	streams := own.streams
	c.busy++
	c.mu.Unlock()

	now := time.Now()
	for _, st := range streams {
		if st.turn.TryLock() {
			if !st.recalled && !st.deliver(bag, now) {
				st.recalled = true
				st.recall <- struct{}{}
			}
			st.turn.Unlock()
		}
	}
	bag.empty()

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy--; c.done != nil {
		close(c.done)
		c.done = nil
	}
}

// deliver runs on the courier's goroutine. It reports whether the stream can stay parked.
func (st *stream) deliver(bag *satchel, now time.Time) bool {
	if state, _ := st.reader.Refresh(); state != relaylog.More {
		return state == relaylog.LogEnded
	}
	// As in sendMore, the filter is looked up after the log.
	f, err := st.userFilter(&st.req)
	if err != nil || !st.hasAdopted(f) {
		return false
	}
	p := bag.parcelFor(st, f)
	if p.slow {
		return false
	}
	st.fault = bag.hand(p, st)
	if st.report(); st.fault == nil {
		st.fault = st.rest(now)
	}
	return st.fault == nil && !st.conn.Backlogged()
}

// wait sleeps at the end of the log, until the stream needs its own goroutine again.
func (st *stream) wait(ctx context.Context, changed <-chan struct{}) error {
	if err := st.beforeSleep(st.idlePosition); err != nil {
		return err
	}
	if !st.conn.Hurry() {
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
