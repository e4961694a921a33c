package upstream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
)

const (
	pollInterval = time.Second
	// surveyInterval is how often the addresses are dialled anew while all seems well.
	surveyInterval = 10 * time.Second
)

// errMoveOn ends a sound stream because there is a better one to be had.
var errMoveOn = errors.New("reconnecting")

// watcher polls the followed server on a second connection. Trouble on that
// connection never ends the stream.
type watcher struct {
	*Follower
	server     *server
	conn       *Conn
	surveyed   time.Time
	mayNotList bool // the account lacks REPLICATION CLIENT

	// From the last poll.
	history        history
	heartbeatsThen int64
}

// watch keeps the variables fresh, and returns when the stream should end.
func (f *Follower) watch(ctx context.Context, s *server, semiSync bool) error {
	w := &watcher{Follower: f, server: s, surveyed: time.Now()}
	defer w.disconnect()
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		if err := w.poll(ctx); err != nil {
			f.logger.Debug("cannot poll the source", zap.Error(err))
			w.disconnect()
			f.meter.setSource(nil, 0)
		}
		if err := f.checkLoop(w.server); err != nil {
			return err
		}
		if s.cfg.SemiSync && !semiSync && w.server.offersSemiSync() {
			return fmt.Errorf("%w: the source has loaded the semi-sync plugin", errMoveOn)
		}
		if better := w.findBetter(ctx); better != nil {
			return fmt.Errorf("%w: the primary is now at %s", errMoveOn, better.address)
		}
	}
}

func (w *watcher) disconnect() {
	if w.conn != nil {
		w.conn.Quit()
	}
	w.conn = nil
}

func (w *watcher) poll(ctx context.Context) (err error) {
	if w.conn == nil {
		if w.conn, err = Connect(ctx, w.server.cfg, w.server.address, w.server.cfg.Account); err != nil {
			return err
		}
	}
	now, err := readServer(w.conn, w.server.cfg, w.server.address)
	if err != nil {
		return err
	}
	if !now.sameAs(w.server) {
		return errors.New("the address leads to another server")
	}
	w.server = now
	w.adopt(now)
	w.measure()
	w.noteUnlogged()
	w.heartbeatsThen = w.heartbeats.Load()
	w.history, err = now.readHistory(w.conn)
	return err
}

// noteUnlogged finds GTIDs that the source counts as purged and never logged.
// Logged ones would have come before those that it still has, so any that are
// missing once the relay is past the last poll will never come.
func (w *watcher) noteUnlogged() {
	_, ours := w.log.End()
	missing, kept := w.history.purged.Subtract(ours), w.history.executed.Subtract(w.history.purged)
	if missing.IsEmpty() || !ours.Contains(kept) || kept.IsEmpty() && w.heartbeats.Load() == w.heartbeatsThen {
		return
	}
	w.logger.Warn("the source has GTIDs that it never logged; readers that lack them are refused", zap.Stringer("gtids", missing))
	if err := w.log.AddUnlogged(missing); err != nil {
		w.logger.Error("cannot record them", zap.Error(err))
	}
}

// findBetter returns a live server that should be followed instead: any, if the
// present one is not live, or else another primary that has taken its address.
func (w *watcher) findBetter(ctx context.Context) *server {
	present := w.server
	urgent := w.conn == nil || !present.live() && len(present.cfg.Addresses) > 1
	if !urgent && time.Since(w.surveyed) < surveyInterval {
		return nil
	}
	w.surveyed = time.Now()
	cfg := *present.cfg
	if present.live() {
		cfg.Addresses = []string{present.address}
	}
	servers, _ := w.survey(ctx, &cfg) // those that are down are no better
	for _, s := range servers {
		if s.live() && !s.sameAs(present) && (!present.live() || s.source() != present.source()) {
			return s
		}
	}
	return nil
}

// adopt makes s the server that the relay follows and passes for.
func (f *Follower) adopt(s *server) {
	f.above.Store(s.variables[varChain])
	f.variables.set(s.variables)
	f.following.Store(s)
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
