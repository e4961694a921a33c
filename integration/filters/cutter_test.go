package filters

import (
	"bytes"
	"math/rand/v2"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

// openingEvents is the Rotate and format description that every dump starts with.
const openingEvents = 2

// cutter follows the packets of each connection, and cuts it at a random byte
// of an event that chooses selects. It lets one new event through at least.
type cutter struct {
	mode   harness.Mode
	random *rand.Rand
	// chooses is given each event, and how many the connection has carried before it.
	chooses func(e harness.Event, before int) bool

	connection int
	unread     []byte
	count      int
	inXA       bool
}

func (c *cutter) tamper(connection int, _ int64, chunk []byte) (keep int) {
	if connection < c.connection {
		return 0
	}
	if connection > c.connection {
		c.connection, c.unread, c.count, c.inXA = connection, nil, 0, false
	}
	for c.unread = append(c.unread, chunk...); len(c.unread) >= 4; {
		size := 4 + (int(c.unread[0]) | int(c.unread[1])<<8 | int(c.unread[2])<<16)
		if len(c.unread) < size {
			break
		}
		if size >= 5+harness.EventHeaderSize && harness.Event(c.unread[5:]).Size() == size-5 && c.cuts(c.unread[5:size]) {
			return max(0, len(chunk)-len(c.unread)+c.random.IntN(size))
		}
		c.unread = c.unread[size:]
	}
	return len(chunk)
}

func (c *cutter) cuts(e harness.Event) bool {
	// By GTID, a parallel applier fails to roll back part of an XA transaction
	// (error 1399), whatever its source is.
	spared := c.inXA && c.mode == harness.ByGTID || c.count <= openingEvents || e.Type() == replication.HEARTBEAT_EVENT ||
		e.Type() == replication.HEARTBEAT_LOG_EVENT_V2
	c.inXA = (c.inXA || bytes.Contains(e, []byte("XA START"))) && e.Type() != replication.XA_PREPARE_LOG_EVENT
	c.count++
	return c.chooses(e, c.count-1) && !spared
}

func newCutter(mode harness.Mode, seed uint64) *cutter {
	return &cutter{mode: mode, random: rand.New(rand.NewPCG(seed, 0))}
}

// cutAtEveryEvent gives a replica by position one new event a connection. By
// GTID it starts each transaction over, and gets one event more of it each time.
func cutAtEveryEvent(mode harness.Mode) harness.Tamper {
	c := newCutter(mode, 0)
	var current string // the GTID event's id
	allowed, seen := 0, 0
	c.chooses = func(e harness.Event, before int) bool {
		if mode == harness.ByPosition {
			return true
		}
		if before == 0 {
			seen = 0
		}
		if e.Type() == replication.GTID_EVENT || e.Type() == replication.GTID_TAGGED_LOG_EVENT {
			if seen = 0; current != string(e) {
				current, allowed = string(e), 1
			}
		} else if seen == 0 {
			return false
		}
		if seen++; seen <= allowed {
			return false
		}
		allowed++
		return true
	}
	return c.tamper
}

// cutAtRandom cuts at a random byte of one event in about so many.
func cutAtRandom(mode harness.Mode, seed uint64, events int) harness.Tamper {
	c := newCutter(mode, seed)
	c.chooses = func(harness.Event, int) bool { return c.random.IntN(events) == 0 }
	return c.tamper
}
