package upstream

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/relaylog"
)

const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = 2 * time.Second
	// repeatAfter is how often a failure that lasts is logged.
	repeatAfter = time.Minute
)

// Options are what a Follower needs.
type Options struct {
	Config   conf.Upstream
	Identity relaylog.Identity
	DataDir  string
	Log      *relaylog.Log
	Logger   *zap.Logger
}

// Follower keeps the log in step with the primary.
type Follower struct {
	config    atomic.Pointer[conf.Upstream]
	identity  relaylog.Identity
	log       *relaylog.Log
	logger    *zap.Logger
	variables *variableStore
	settings  settings
	orders    chan order
	meter     meter

	following  atomic.Pointer[server] // nil unless events are being read
	above      atomic.Value           // the chain of the server that is followed, a string
	heartbeats atomic.Int64
	asking     chan struct{} // held to ask the primary on a reader's behalf

	mu     sync.Mutex // guards status
	status Status
}

// New returns a Follower that knows the primary's variables from the last run.
func New(options Options) (*Follower, error) {
	f := &Follower{
		identity: options.Identity, log: options.Log, logger: options.Logger,
		variables: loadVariables(options.DataDir, options.Logger),
		asking:    make(chan struct{}, 1), status: Status{Since: time.Now()},
	}
	f.orders, f.settings.path = make(chan order), changesPath(options.DataDir)
	var err error
	if f.settings.changes, err = readChanges(f.settings.path); err != nil {
		return nil, err
	}
	return f, f.SetConfig(options.Config)
}

// keepFollowing follows until ctx ends. No failure stops it: each is logged, shown in
// Status and tried again, so that the relay goes on by itself once it is mended.
func (f *Follower) keepFollowing(ctx context.Context) {
	retry := backoff.NewExponentialBackOff()
	retry.InitialInterval, retry.MaxInterval = firstRetry, lastRetry
	var logged Status
	for {
		before, _ := f.log.End()
		began := time.Now()
		err := f.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		if after, _ := f.log.End(); after != before || time.Since(began) > silenceTimeout {
			retry.Reset()
		}
		f.update(func(s *Status) { s.Error, s.ErrorCode, s.ErrorAt = err.Error(), errorCode(err), time.Now() })
		if now := f.Status(); now.Error != logged.Error || now.Connects != logged.Connects || now.ErrorAt.Sub(logged.ErrorAt) > repeatAfter {
			f.logger.Error("not ingesting; still serving, and trying again", zap.String("error", now.Error))
			logged = now
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retry.NextBackOff()):
		}
	}
}

// follow makes one attempt, and returns why it ended.
func (f *Follower) follow(ctx context.Context) error {
	// A semi-sync primary takes a dump's start as acknowledged, so sync first.
	if err := f.log.Writer().Rewind(); err != nil {
		return fmt.Errorf("the log cannot be written: %w", err)
	}
	cfg := f.config.Load()
	servers, unreachable := f.survey(ctx, cfg)
	if err := f.restore(ctx, servers); err != nil {
		return err
	}
	if len(servers) == 0 {
		return unreachable
	}
	return f.choose(ctx, servers, unreachable)
}

// Following reports whether events reach the relay from a mysqld, through
// however many relays.
func (f *Follower) Following() bool {
	s := f.following.Load()
	return s != nil && (!s.isRelay() || s.live())
}

// Variables returns the global variables of the server last followed, by
// lower-case name, or nil if there has been none. Do not change the map.
func (f *Follower) Variables() map[string]string { return f.variables.get() }
