package server

import (
	"context"
	"time"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/status"
	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/server/dump"
	"github.com/mysql-relay/relay/server/proxy"
)

// Upstream is the relay's link to the primary.
type Upstream interface {
	// Variables returns the primary's global variables by their lower-case
	// names, or nil if it was never reached. The server does not change the map.
	Variables() map[string]string
	// Following reports whether events are being received.
	Following() bool
	// Chain names the relays on the way from the primary, this one last.
	Chain() string
	Report() status.Upstream
	// ClockAhead is how far the primary's clock is ahead of the relay's.
	ClockAhead() time.Duration

	SetRunning(ctx context.Context, run bool) error
	// Change sets keys of [upstream] over the file's. With none, the file's hold again.
	Change(values map[string]string) error
}

// DialPrimary logs in to the primary for one client's statements.
type DialPrimary func(ctx context.Context, account conf.Account, capabilities ...uint32) (proxy.Primary, error)

// Filters gives each user's filter, or nil for one who sees everything.
type Filters interface {
	Of(user string) (*filter.Filter, error)
	// Load replaces them all, or after an error none.
	Load(cfg *conf.Config) error
}

// Sender answers dump commands.
type Sender interface {
	// Send owns conn until it returns.
	Send(ctx context.Context, conn *wire.Conn, req dump.Request) error
}
