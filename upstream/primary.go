package upstream

import (
	"context"
	"errors"
	"fmt"

	"github.com/mysql-relay/relay/conf"
)

// ConnectPrimary logs in, for queries in UTF-8, at the only address or at the
// first writable one of several, and returns which that was.
func ConnectPrimary(ctx context.Context, cfg *conf.Upstream) (_ *Conn, address string, failures error) {
	for _, address := range cfg.Addresses {
		conn, err := Connect(ctx, cfg, address, cfg.Account)
		if err == nil {
			if err = conn.prepare(len(cfg.Addresses) > 1); err == nil {
				return conn, address, nil
			}
			conn.Quit()
		}
		failures = errors.Join(failures, fmt.Errorf("%s: %w", address, err))
	}
	return nil, "", failures
}

func (c *Conn) prepare(mustBeWritable bool) error {
	if _, err := c.Query("SET NAMES utf8mb4"); err != nil || !mustBeWritable {
		return err
	}
	row, err := c.row("SELECT @@read_only", 1)
	if err == nil && row[0] != "0" {
		return errors.New("it is read-only, and so not the primary")
	}
	return err
}
