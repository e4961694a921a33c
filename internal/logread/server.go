package logread

import (
	"context"
	"errors"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/catalog"
	"github.com/mysql-relay/relay/upstream"
)

// Server is where the shapes of tables are asked for. It connects when it is
// first needed, so that a log with names in it can be read while the primary is down.
type Server struct {
	Settings func() (*conf.Upstream, error)

	conn        *upstream.Conn
	unreachable error
}

// Connect logs in, unless that has been done. After one failure it gives the
// same error again at once.
func (s *Server) Connect(ctx context.Context) error {
	if s.conn == nil && s.unreachable == nil {
		var settings *conf.Upstream
		if settings, s.unreachable = s.Settings(); s.unreachable == nil {
			s.conn, _, s.unreachable = upstream.ConnectPrimary(ctx, settings)
		}
	}
	return s.unreachable
}

// Describer returns a Describer that asks the server. For a log that is followed
// as it grows, it asks about no table before that is wanted.
func (s *Server) Describer(ctx context.Context, following bool) Describer {
	describe := new(catalog.Lookahead).Describe
	if following {
		describe = catalog.Describe
	}
	return func(database, name string) (table *catalog.Table, err error) {
		for range 2 { // the server hangs up on a follower that has long been idle
			if err = s.Connect(ctx); err == nil {
				if table, err = describe(s.conn, database, name); err == nil || errors.Is(err, catalog.ErrNoTable) {
					break
				}
			}
			s.Close()
		}
		return table, err
	}
}

// Close hangs up.
func (s *Server) Close() {
	if s.conn != nil {
		s.conn.Quit()
		s.conn = nil
	}
}
