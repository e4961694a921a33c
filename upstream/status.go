package upstream

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/status"
)

// Status is the state of the link to the primary.
type Status struct {
	Address   string // followed now, or last
	Connected bool
	SemiSync  bool      // acknowledgements are sent when the primary asks
	Since     time.Time // when Connected last changed
	Error     string    // why it is not connected
	ErrorAt   time.Time
	ErrorCode uint16
	Connects  int64
	Stopped   bool     // by SetRunning
	Changed   []string // the keys set by Change
}

// Status returns the state of the link.
func (f *Follower) Status() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.status
}

func (f *Follower) update(change func(*Status)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.status)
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
