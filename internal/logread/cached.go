package logread

import (
	"time"

	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/rows"
)

// Cached remembers the text of a value that seldom changes from one event to
// the next. Formatting it each time would take longer than decoding the rows.
type Cached[K comparable] struct {
	key  K
	text string
}

// Of returns format(key). Each call must pass the same format.
func (c *Cached[K]) Of(key K, format func(K) string) string {
	if key != c.key || c.text == "" {
		c.key, c.text = key, format(key)
	}
	return c.text
}

// LocalTime prints an event's timestamp as ParseTime reads it.
func LocalTime(stamp uint32) string { return time.Unix(int64(stamp), 0).Format(time.DateTime) }

// AppendGTID appends id as text.
func AppendGTID(dst []byte, id gtid.GTID, origin *Cached[gtid.Origin]) []byte {
	dst = append(dst, origin.Of(id.Origin, gtid.Origin.String)...)
	return rows.AppendUint(append(dst, ':'), uint64(id.Number))
}
