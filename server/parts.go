package server

import (
	"context"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/relaylog"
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
}

// DialPrimary logs in to the primary for one client's statements.
type DialPrimary func(ctx context.Context, account conf.Account, capabilities ...uint32) (proxy.Primary, error)

// Log is the stored log.
type Log interface {
	Files() []relaylog.File
	// End returns the end of the last whole transaction, and all GTIDs up to it.
	End() (binlog.Position, gtid.Set)
	Purged() gtid.Set
}

// Sender answers dump commands.
type Sender interface {
	// Send owns conn until it returns.
	Send(ctx context.Context, conn *wire.Conn, req dump.Request) error
}
