package upstream

import (
	"context"
	"time"

	"go.uber.org/zap"
)

// archivePatience is how long a first start waits for the archive before it
// begins at the primary instead.
const archivePatience = 30 * time.Second

// restore fills an empty log from the archive, unless the servers that were
// found have nothing to do with the log that is there.
func (f *Follower) restore(ctx context.Context, servers []*server) error {
	looking, cancel := context.WithTimeout(ctx, archivePatience)
	defer cancel()
	archived, err := f.log.FindArchived(looking)
	if err != nil && len(servers) > 0 {
		f.logger.Warn("starting without the archive; its older files are added once it answers", zap.Error(err))
	}
	if err != nil || archived == nil {
		return nil //nolint:nilerr // an archive that is away never holds up ingest
	}
	related := len(servers) == 0
	for _, s := range servers {
		h, err := s.history(ctx)
		if err != nil {
			return err
		}
		related = related || archived.RelatedTo(s.source(), h.executed)
	}
	if !related {
		return nil // the archive refuses this relay's uploads, and says why
	}
	defer f.variables.load()
	return f.log.Writer().Restore(ctx, archived)
}
