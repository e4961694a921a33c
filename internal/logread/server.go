package logread

import (
	"context"
	"errors"
	"fmt"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/catalog"
	"github.com/mysql-relay/relay/upstream"
)

// Server is where the shapes of tables are asked for. It connects when it is
// first needed, so that a log with names in it can be read while the primary is down.
type Server struct {
	// Config is called at most once.
	Config func() (*conf.Config, error)

	config      *conf.Config
	conn        *upstream.Conn
	unreachable error
}

// Connect logs in at the first address that lets it, unless that has been done.
// After one failure it gives the same error again at once.
func (s *Server) Connect(ctx context.Context) error {
	if s.config == nil && s.unreachable == nil {
		s.config, s.unreachable = s.Config()
	}
	if s.conn != nil || s.unreachable != nil {
		return s.unreachable
	}
	for _, address := range s.config.Upstream.Addresses {
		conn, err := upstream.Connect(ctx, &s.config.Upstream, address, s.config.Upstream.Account)
		if err == nil {
			s.conn, s.unreachable = conn, nil
			_, err = conn.Query("SET NAMES utf8mb4")
			return err
		}
		s.unreachable = errors.Join(s.unreachable, fmt.Errorf("%s: %w", address, err))
	}
	return s.unreachable
}

// Describer returns a Describer that asks the server.
func (s *Server) Describer(ctx context.Context) Describer {
	return func(database, name string) (table *catalog.Table, err error) {
		for range 2 { // the server hangs up on a follower that has long been idle
			if err = s.Connect(ctx); err == nil {
				if table, err = catalog.Describe(s.conn, database, name); err == nil || errors.Is(err, catalog.ErrNoTable) {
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
