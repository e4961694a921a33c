package upstream

import (
	"context"
	"errors"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/conf"
)

// OpenSession logs in to the primary for a client's own statements, with the
// given optional capabilities. Its replies have the plain form that the relay's
// clients expect. The connection outlives ctx.
func (f *Follower) OpenSession(ctx context.Context, account conf.Account, capabilities ...uint32) (*Conn, error) {
	cfg := f.config.Load()
	if account.User == cfg.User {
		return nil, errors.New("that is the replication account, which never runs clients' statements")
	}
	followed, address := f.following.Load(), cfg.Addresses[0]
	if followed != nil {
		address = followed.address
	} else if len(cfg.Addresses) > 1 {
		return nil, errors.New("the relay follows none of upstream.addresses just now, so it cannot tell which is the primary")
	}
	conn, err := Connect(ctx, cfg, address, account, func(conn *client.Conn) error {
		conn.UnsetCapability(mysql.CLIENT_DEPRECATE_EOF)
		conn.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES)
		for _, capability := range capabilities {
			if err := conn.SetCapability(capability); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if followed != nil {
		if err := followed.confirmIdentity(conn); err != nil {
			conn.Quit()
			return nil, err
		}
	}
	conn.stop()
	return conn, nil
}
