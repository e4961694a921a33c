package server

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/relaylog"
	"github.com/mysql-relay/relay/server/query"
	"github.com/mysql-relay/relay/server/result"
)

const warnLogInUse = 1867

// administer carries out a statement that needs admin rights.
func (s *session) administer(ctx context.Context, statement query.Administrative, parameters []result.Value) error {
	if err := s.needAdmin(); err != nil {
		return err
	}
	switch statement := statement.(type) {
	case query.PurgeTo:
		kept, _, found := s.server.log.Find(path.Base(statement.File)) // MySQL takes a name with its folder too
		if !found {
			return mysql.NewDefaultError(mysql.ER_UNKNOWN_TARGET_BINLOG)
		}
		files, older := s.server.log.Files(), map[string]bool{}
		for _, f := range files[:max(0, slices.IndexFunc(files, func(f relaylog.File) bool { return f.Path() == kept.Path() }))] {
			older[f.Path()] = true
		}
		return s.purge(func(f relaylog.File) bool { return older[f.Path()] })
	case query.PurgeBefore:
		limit, err := s.sql.Time(ctx, statement.Time, parameters)
		if err != nil {
			return err
		}
		return s.purge(func(f relaylog.File) bool { return f.Modified.Truncate(time.Second).Before(limit) })
	case query.SetReplica:
		if statement.ApplierOnly {
			return nil
		}
		s.logger().Info("START or STOP REPLICA", zap.Bool("start", statement.Running))
		return s.server.upstream.SetRunning(ctx, statement.Running)
	case query.ChangeSource:
		return s.changeSource(statement.Options)
	default:
		return s.changeSource(nil)
	}
}

func (s *session) purge(unwanted func(relaylog.File) bool) error {
	inUse, err := s.server.log.Purge(unwanted)
	s.logger().Info("PURGE BINARY LOGS", zap.String("in_use", inUse), zap.Error(err))
	if inUse != "" {
		s.sql.Diagnostics.Warning = result.Errorf(warnLogInUse, "file %s was not purged because it was being read by a replica, or is not in the archive yet", inUse)
	}
	return err
}
