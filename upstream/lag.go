package upstream

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/status"
)

// varUTCOffset is how many seconds the primary's SYSTEM time zone is ahead of UTC.
const varUTCOffset = "relay_source_utc_offset"

// meter measures how the stream is doing.
type meter struct {
	mu          sync.Mutex
	received    int64
	lastContact time.Time
	// lastEvent is the timestamp of what came last; 0 for a heartbeat, which says that nothing is waiting.
	lastEvent uint32
	// clockAhead is how many seconds the source's clock is ahead of ours.
	clockAhead int64
	// sourceFiles are the ends of the source's files at the last poll, from the
	// one being received on; nil if unknown.
	sourceFiles []binlog.Position
}

// batch sums up the events that are stored together, so that the meter is locked once for all.
type batch struct {
	bytes     int64
	lastEvent uint32
	wantsAck  bool
}

func (b *batch) add(e binlog.Event, wantsAck bool) {
	b.wantsAck = b.wantsAck || wantsAck
	if !e.Kind().IsHeartbeat() {
		b.bytes += int64(len(e))
	}
	// A file's opening events may be old and still be the last that there is.
	if b.lastEvent = e.Timestamp(); e.Kind().FramesFile() {
		b.lastEvent = 0
	}
}

func (m *meter) record(b *batch) {
	m.mu.Lock()
	m.received, m.lastEvent, m.lastContact = m.received+b.bytes, b.lastEvent, time.Now()
	m.mu.Unlock()
	b.bytes, b.wantsAck = 0, false
}

func (m *meter) setSource(files []binlog.Position, clockAhead int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sourceFiles, m.clockAhead = files, clockAhead
}

// lags compares the end of the stored log with the source's.
func (m *meter) lags(end binlog.Position) (bytes, seconds *int64) {
	if m.sourceFiles != nil {
		bytes = new(int64)
		if i := slices.IndexFunc(m.sourceFiles, func(f binlog.Position) bool { return f.File == end.File }); i >= 0 {
			for _, file := range m.sourceFiles[i:] {
				*bytes += int64(file.Offset)
			}
			*bytes = max(0, *bytes-int64(end.Offset))
		}
	}
	seconds = new(int64)
	if m.lastEvent != 0 && (bytes == nil || *bytes > 0) {
		*seconds = max(0, m.lastContact.Unix()+m.clockAhead-int64(m.lastEvent))
	}
	// Silence beyond a heartbeat's period is lag too, for all that is known.
	*seconds += int64(max(0, time.Since(m.lastContact)-2*heartbeatPeriod) / time.Second)
	return bytes, seconds
}

// measure asks where the source's log ends. An account may lack the right to.
func (w *watcher) measure() {
	var clockAhead int64
	if row, err := w.conn.row("SELECT UNIX_TIMESTAMP()", 1); err == nil {
		// Both clocks are read in whole seconds, so one second says nothing.
		if theirs, err := strconv.ParseInt(row[0], 10, 64); err == nil && time.Since(time.Unix(theirs, 0)).Abs() > 2*time.Second {
			clockAhead = theirs - time.Now().Unix()
		}
	}
	var files []binlog.Position
	if !w.mayNotList {
		var err error
		files, err = w.conn.fileEnds(w.server.logStatusStatement())
		if end, _ := w.log.End(); len(files) == 1 && files[0].File != end.File {
			files, err = w.conn.fileEnds("SHOW BINARY LOGS")
		}
		_, w.mayNotList = errors.AsType[*mysql.MyError](err)
	}
	w.meter.setSource(files, clockAhead)
}

// fileEnds runs a statement whose rows begin with a file's name and size.
func (c *Conn) fileEnds(statement string) (files []binlog.Position, _ error) {
	rows, err := c.Query(statement)
	for _, row := range rows {
		if len(row) >= 2 {
			size, _ := strconv.ParseInt(row[1], 10, 64)
			files = append(files, binlog.Position{File: row[0], Offset: binlog.Offset(size)})
		}
	}
	return files, err
}

// readUTCOffset adds what clients need to tell the primary's time; the name of
// its system zone is ambiguous. A relay upstream has the variable already.
func (s *server) readUTCOffset(conn *Conn) {
	if s.isRelay() {
		return
	}
	if row, err := conn.row("SELECT TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', 'SYSTEM'))", 1); err == nil {
		s.variables[varUTCOffset] = row[0]
	}
}

// errorCode is the number that a MySQL replica would show for a failure.
func errorCode(err error) uint16 {
	const cannotConnect, fatal = 2003, 13117
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		return refusal.Code
	}
	if _, ok := errors.AsType[*unprovenError](err); ok {
		return fatal
	}
	return cannotConnect
}

// Report describes the link.
func (f *Follower) Report() status.Upstream {
	now, cfg, variables := f.Status(), f.config.Load(), f.Variables()
	id, _ := strconv.ParseUint(variables["server_id"], 10, 32)
	r := status.Upstream{
		State: status.Connecting, Since: now.Since, Address: cmp.Or(now.Address, cfg.Addresses[0]), User: cfg.User,
		TLS: string(cfg.TLS), SemiSync: now.SemiSync, Changed: now.Changed, Connects: now.Connects,
		Version: variables["version"], ServerID: binlog.ServerID(id), UUID: variables["server_uuid"],
		Error: now.Error, ErrorCode: now.ErrorCode, ErrorAt: now.ErrorAt,
	}
	if !now.Connected && !slices.Contains(cfg.Addresses, r.Address) {
		r.Address = cfg.Addresses[0]
	}
	end, _ := f.log.End()
	f.meter.mu.Lock()
	defer f.meter.mu.Unlock()
	r.ReceivedBytes, r.LastContact = f.meter.received, f.meter.lastContact
	if now.Stopped {
		r.State = status.Stopped
	} else if now.Connected {
		r.State = status.Following
		r.LagBytes, r.LagSeconds = f.meter.lags(end)
	}
	return r
}

// ClockAhead is how far the primary's clock, which stamps the events, is ahead of the relay's.
func (f *Follower) ClockAhead() time.Duration {
	f.meter.mu.Lock()
	defer f.meter.mu.Unlock()
	return time.Duration(f.meter.clockAhead) * time.Second
}
