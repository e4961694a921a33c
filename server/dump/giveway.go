package dump

import (
	"time"

	"github.com/mysql-relay/relay/internal/yield"
)

// timeSlice is how long a reader that is behind works before it gives way.
const timeSlice = 250 * time.Microsecond

// pacing is the part of a stream's state that keeps catching up from delaying others.
type pacing struct {
	sliceBegan time.Time // when the stream last gave way, or woke
	paced      bool      // live readers need the cores
}

// giveWay lets live readers go first. While every courier is at work, a reader
// that is far behind gets one window for each round. That is more than a
// parcel, so it still catches up.
func (st *stream) giveWay() {
	st.paced = st.reader.Limit()-st.reader.Offset() > maxParcel && st.couriers.awaitRound()
	st.endSlice()
}

// endSlice lets ingest and SQL go first, if the stream has had its time.
func (st *stream) endSlice() {
	if time.Since(st.sliceBegan) > timeSlice {
		yield.ToNetwork()
		st.sliceBegan = time.Now()
	}
}
