package wire

import (
	"net"
	"sync"
)

// tlsRecordSize is the most that crypto/tls hands to the socket at a time.
const tlsRecordSize = 16 << 10

var gatherBuffers = sync.Pool{New: func() any { return new([]byte) }}

// writeGathered writes b to a layer above h, and what comes out of that to the
// socket in one piece. For TLS the copy costs less than a write for each record.
func (h *hurrier) writeGathered(layer net.Conn, b []byte) error {
	buffer, _ := gatherBuffers.Get().(*[]byte)
	defer gatherBuffers.Put(buffer)
	h.hold((*buffer)[:0], true)
	_, err := layer.Write(b)
	// Still holding, so that a Close from elsewhere does not queue its last record behind a stuck write.
	if *buffer = h.hold(nil, true); err == nil {
		_, err = h.Conn.Write(*buffer)
	}
	h.hold(nil, false)
	return err
}

// hold says whether writes go to the backlog, which it replaces and returns.
func (h *hurrier) hold(backlog []byte, holding bool) (old []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	old, h.backlog, h.holding = h.backlog, backlog, holding
	return old
}
