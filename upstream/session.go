package upstream

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/wire"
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

// Packets returns the connection as bare packets. Call it between commands,
// when the client library's buffer is empty.
func (c *Conn) Packets() *wire.Conn {
	packets := wire.NewConn(c.Conn.Conn.Conn)
	switch c.Compression {
	case mysql.MYSQL_COMPRESS_ZLIB:
		packets.Compress(wire.Zlib())
	case mysql.MYSQL_COMPRESS_ZSTD:
		packets.Compress(wire.Zstd(1)) // the relay sends next to nothing
	}
	return packets
}

// compressed asks for the configured compression, if the server offers it.
func (s *server) compressed(conn *client.Conn) error {
	offers := func(algorithm conf.Compression) bool {
		// Before 8.0.18 there was no such variable, and only zlib.
		list := cmp.Or(s.variables["protocol_compression_algorithms"], string(conf.Zlib))
		return strings.Contains(strings.ToLower(list), string(algorithm))
	}
	switch wanted := s.cfg.Compression; {
	case s.cfg.SemiSync && s.offersSemiSync() && !binlog.VersionAtLeast(s.variables["version"], 8, 0, 4):
		// Such a source may not understand a compressed acknowledgement, and its commits would hang.
	case wanted == conf.Zstd && offers(conf.Zstd):
		return conn.SetCapability(mysql.CLIENT_ZSTD_COMPRESSION_ALGORITHM)
	case (wanted == conf.Zstd || wanted == conf.Zlib) && offers(conf.Zlib):
		return conn.SetCapability(mysql.CLIENT_COMPRESS)
	}
	return nil
}
