package upstream

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mysql-relay/relay/conf"
)

var errLoop = errors.New("replication loop: that server is this relay, follows it, or was started on a copy of its data_dir; point upstream.addresses towards the primary")

// Chain returns the uuids of the relays on the way from the primary, this one's last.
func (f *Follower) Chain() string {
	above, _ := f.above.Load().(string)
	return strings.TrimPrefix(above+","+f.identity.UUID.String(), ",")
}

func (f *Follower) checkLoop(s *server) error {
	own := f.identity.UUID.String()
	if s.variables["server_uuid"] == own || strings.Contains(s.variables[varChain], own) {
		return errLoop
	}
	if s.variables["server_id"] == fmt.Sprint(f.identity.ServerID) {
		return fmt.Errorf("that server has server_id %d, as this relay does: give the relay another server_id", f.identity.ServerID)
	}
	return nil
}

// checkEmptyLoop is for a relay that has never reached a primary, and so tells
// only its own variables. Relays that wait for each other count as a chain too.
func (f *Follower) checkEmptyLoop(conn *Conn, cfg *conf.Upstream) error {
	row, err := conn.row("SELECT @@GLOBAL."+varChain, 1)
	if err != nil {
		return nil //nolint:nilerr // it is no relay
	}
	above := row[0]
	if strings.Contains(above, f.identity.UUID.String()) {
		above, err = "", errLoop
	}
	if len(cfg.Addresses) == 1 {
		f.above.Store(above)
	}
	return err
}
