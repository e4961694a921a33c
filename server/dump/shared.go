package dump

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/relaylog"
)

const (
	// maxShared is how many stretches are kept, and so how many megabytes apart
	// two readers may be and still share.
	maxShared = 96
	// maxSharedSize leaves out a stretch with a large transaction in it.
	maxSharedSize = 2 << 20
	// maxFramedSize leaves out one that a filter has made much larger.
	maxFramedSize = 3 << 20
	// sharedFor is how long the stretches outlast their last use.
	sharedFor = 2 * time.Second
)

// sharedStretches lets readers that catch up close to each other filter and
// frame a stretch of the log once, and has the kernel send it to each without a
// copy. A stretch is framed only for a second reader that could have used the
// first one's packets, so readers that cannot share pay nothing.
type sharedStretches struct {
	mu     sync.Mutex
	recent []*sharedStretch // oldest first
	expiry *time.Timer
}

type sharedStretch struct {
	label
	numbers [256]bool // the packet numbers with which readers have come; under sharedStretches.mu

	once    sync.Once
	packets *wire.Framed // nil if framing failed, or came too late
	traces  traces
}

// visit returns the stretch if a reader has come by before: with the same
// packet number, unless this one can change its own.
func (s *sharedStretches) visit(l label, number uint8, adaptable bool) *sharedStretch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expiry == nil {
		s.expiry = time.AfterFunc(sharedFor, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.keepNewest(0)
		})
	}
	s.expiry.Reset(sharedFor)
	i := slices.IndexFunc(s.recent, func(x *sharedStretch) bool { return x.label == l })
	if i < 0 {
		s.recent = append(s.recent, &sharedStretch{label: l})
		s.keepNewest(maxShared)
		i, adaptable = len(s.recent)-1, false
	}
	x := s.recent[i]
	shares := adaptable || x.numbers[number]
	if x.numbers[number] = true; shares {
		return x
	}
	return nil
}

func (s *sharedStretches) keepNewest(n int) {
	for ; len(s.recent) > n; s.recent = s.recent[1:] {
		go s.recent[0].free() // it may have to wait for a reader that is framing it
	}
}

func (x *sharedStretch) free() {
	if x.once.Do(func() {}); x.packets != nil {
		x.packets.Close()
	}
}

// sendShared sends a whole stretch, if the reader stands before one that it can share.
func (st *stream) sendShared() (sent bool, err error) {
	stretch, ok := st.sharableStretch()
	if !ok {
		return false, nil
	}
	l := label{file: st.reader.Format(), start: stretch.Start, end: stretch.End}
	if st.rewriter != nil {
		l = st.label(st.rewriter.Filter())
	}
	// Packets are numbered, modulo 256. A mysqld that began elsewhere is brought
	// in step by heartbeats; other readers might take those to mean "caught up".
	adaptable := st.req.IsMysqld && st.req.Heartbeat != 0 && stretch.Start <= math.MaxUint32
	x := st.shared.visit(l, st.conn.Sequence(), adaptable)
	if x == nil {
		return false, nil
	}
	if x.once.Do(func() { x.frame(st) }); x.packets == nil || !adaptable && st.conn.Sequence() != x.packets.First {
		return false, nil
	}
	for st.conn.Sequence() != x.packets.First {
		if err := st.sendHeartbeat(st.position()); err != nil {
			return false, err
		}
	}
	if sent, err = st.conn.WriteFramed(x.packets); sent {
		st.pass(x.traces)
		runtime.Gosched() // taking turns keeps the readers close
	}
	return sent, broken(err)
}

// sharableStretch returns the stretch that starts at the reader, if all of it is to be sent.
func (st *stream) sharableStretch() (relaylog.Stretch, bool) {
	r := st.reader
	if st.paced || !st.conn.TakesFramed() {
		return relaylog.Stretch{}, false
	}
	stretch, ok := r.Stretch()
	if ok {
		r.SetLimit(stretch.End) // stopping there brings the reader to the start of the next
	}
	return stretch, ok && r.Offset() == stretch.Start && stretch.End-stretch.Start <= maxSharedSize &&
		!st.skipped && (!st.req.ByGTID || stretch.AllNewTo(st.held))
}

// frame makes the packets as st would, and leaves st where it is. After a
// failure each reader goes through the stretch itself, and is told what is wrong.
func (x *sharedStretch) frame(st *stream) {
	if st.rewriter != nil && !new(parcel).inspect(st) {
		return
	}
	defer st.reader.SeekTo(x.start)
	twin := &stream{Sender: st.Sender, req: st.req, reader: st.reader, name: st.name, format: st.format}
	twin.req.ByGTID, twin.rewriter, twin.lastWarning = x.byGTID, st.rewriter, st.lastWarning
	x.packets, _ = wire.NewFramed(st.conn.Sequence(), maxFramedSize, func(conn *wire.Conn) error {
		twin.conn = conn
		return twin.sendParcel()
	})
	x.traces, st.lastWarning = traces{twin.ahead, twin.tally}, twin.lastWarning
}
