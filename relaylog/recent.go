package relaylog

import "github.com/mysql-relay/relay/internal/binlog"

const recentSize = 128 << 10

// recent is a copy of the last bytes written, which spares each reader at the
// end of the log a system call for each commit. It only ever grows at its end,
// so a copy of the struct stays true.
type recent struct {
	start binlog.Offset
	bytes []byte
}

// with returns r and what has just been written at offset.
func (r recent) with(b []byte, offset binlog.Offset) recent {
	if len(b) > recentSize/16 { // at this size the system call no longer matters
		return r.emptied()
	}
	if r.start+binlog.Offset(len(r.bytes)) != offset {
		r = recent{offset, r.emptied().bytes}
	}
	if len(r.bytes)+len(b) > cap(r.bytes) {
		r = recent{offset, make([]byte, 0, recentSize)}
	}
	return recent{r.start, append(r.bytes, b...)}
}

// emptied keeps only the room that r has left.
func (r recent) emptied() recent { return recent{bytes: r.bytes[len(r.bytes):]} }

// readAt reports whether it could fill b.
func (r recent) readAt(b []byte, offset binlog.Offset) bool {
	from := offset - r.start
	return from >= 0 && from+binlog.Offset(len(b)) <= binlog.Offset(len(r.bytes)) && copy(b, r.bytes[from:]) == len(b)
}
