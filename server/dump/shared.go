package dump

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/relaylog"
)

const (
	// maxShared is how many stretches are kept, and so how many megabytes apart
	// two readers may be and still share.
	maxShared = 96
	// maxSharedSize leaves out a stretch with a large transaction in it.
	maxSharedSize = 2 << 20
	// sharedFor is how long the stretches outlast their last use.
	sharedFor = 2 * time.Second
)

// sharedStretches lets readers that catch up close to each other frame a
// stretch of the log once, and has the kernel send it to each without a copy.
// A stretch is framed only for a second reader that could have used the first
// one's packets, so readers that cannot share pay nothing.
type sharedStretches struct {
	mu     sync.Mutex
	recent []*sharedStretch // oldest first
	expiry *time.Timer
}

type sharedStretch struct {
	file       *binlog.Format // there is one for each stored file
	start, end binlog.Offset
	numbers    [256]bool // the packet numbers with which readers have come; under sharedStretches.mu

	once    sync.Once
	packets *wire.Framed // nil if framing failed, or came too late
}

// visit returns the stretch if a reader has come by before: with the same
// packet number, unless this one can change its own.
func (s *sharedStretches) visit(file *binlog.Format, start, end binlog.Offset, number uint8, adaptable bool) *sharedStretch {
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
	i := slices.IndexFunc(s.recent, func(x *sharedStretch) bool { return x.start == start && x.end == end && x.file == file })
	if i < 0 {
		s.recent = append(s.recent, &sharedStretch{file: file, start: start, end: end})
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

// sendPlain sends the next part of the file to a reader without a filter.
func (st *stream) sendPlain() error {
	r := st.reader
	if st.paced || !st.conn.TakesFramed() {
		return st.sendEvents()
	}
	stretch, ok := r.Stretch()
	if !ok {
		return st.sendEvents()
	}
	// Stopping at its end brings the reader to the start of the next.
	r.SetLimit(stretch.End)
	if r.Offset() == stretch.Start {
		if sent, err := st.sendShared(stretch); sent || err != nil {
			return err
		}
	}
	return st.sendEvents()
}

func (st *stream) sendShared(stretch relaylog.Stretch) (sent bool, err error) {
	r := st.reader
	if stretch.End-stretch.Start > maxSharedSize || st.skipped || st.req.ByGTID && !stretch.AllNewTo(st.held) {
		return false, nil
	}
	// Packets are numbered, modulo 256. A mysqld that began elsewhere is brought
	// in step by heartbeats; other readers might take those to mean "caught up".
	adaptable := st.req.IsMysqld && st.req.Heartbeat != 0 && stretch.Start <= math.MaxUint32
	x := st.shared.visit(r.Format(), stretch.Start, stretch.End, st.conn.Sequence(), adaptable)
	if x == nil {
		return false, nil
	}
	x.once.Do(func() {
		defer r.SeekTo(stretch.Start)
		// After a failure each reader goes through the stretch itself, and is told what is wrong.
		x.packets, _ = wire.NewFramed(st.conn.Sequence(), func(conn *wire.Conn) error {
			return (&stream{conn: conn, reader: r}).sendStored(stretch.End)
		})
	})
	if x.packets == nil || !adaptable && st.conn.Sequence() != x.packets.First {
		return false, nil
	}
	for st.conn.Sequence() != x.packets.First {
		if err := st.sendHeartbeat(st.position()); err != nil {
			return false, err
		}
	}
	if sent, err = st.conn.WriteFramed(x.packets); sent {
		r.SeekTo(stretch.End)
		runtime.Gosched() // taking turns keeps the readers close
	}
	return sent, broken(err)
}
