package upstream

import (
	"context"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
)

// Probe is what a server offers the relay's account.
type Probe struct {
	Variables map[string]string
	// Live says that it is a writable mysqld, or a relay that events reach.
	Live, IsRelay, OffersSemiSync bool
	// DumpError is why a dump of its oldest file cannot start, if it cannot.
	DumpError error
}

// ProbeServer logs in at address, and starts a dump that displaces no replica.
func ProbeServer(ctx context.Context, cfg *conf.Upstream, address string) (Probe, error) {
	s, err := lookAt(ctx, cfg, address)
	if err != nil {
		return Probe{}, err
	}
	err = s.look(ctx, request{start: binlog.Position{Offset: binlog.FirstOffset}})
	return Probe{Variables: s.variables, Live: s.live(), IsRelay: s.isRelay(), OffersSemiSync: s.offersSemiSync(), DumpError: err}, nil
}
