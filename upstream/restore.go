package upstream

import (
	"context"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/relaylog"
)

// restore fills an empty log from the archive. An archive that fails holds up nothing.
func (f *Follower) restore(ctx context.Context, servers []*server) error {
	w := f.log.Writer()
	if !w.CanRestore() {
		return nil
	}
	var origins []relaylog.Origin
	for _, s := range servers {
		h, err := s.history(ctx)
		if err != nil {
			return err
		}
		origins = append(origins, relaylog.Origin{Source: s.source(), Executed: h.executed})
	}
	restored, err := w.Restore(ctx, origins)
	if restored {
		f.variables.load()
	} else if err != nil && len(servers) > 0 {
		f.logger.Warn("starting without the archive; its older files are added once it answers", zap.Error(err))
	}
	return w.Rewind()
}
