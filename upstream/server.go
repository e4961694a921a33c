package upstream

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/google/uuid"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
)

// Variables that only a relay has.
const (
	varSourceUUID = "relay_source_uuid"       // the mysqld at the top of its chain
	varFollowing  = "relay_following"         // whether events reach it from there
	varChain      = "relay_chain"             // the uuids of the relays on the way, its own last
	varUTCOffset  = "relay_source_utc_offset" // seconds by which the primary's SYSTEM time zone is ahead of UTC
)

// server is what was found at one address. It does not change.
type server struct {
	cfg       *conf.Upstream
	address   string
	variables map[string]string
}

func readServer(conn *Conn, cfg *conf.Upstream, address string) (*server, error) {
	rows, err := conn.Query("SHOW GLOBAL VARIABLES")
	if err != nil {
		return nil, err
	}
	s := &server{cfg, address, make(map[string]string, len(rows))}
	for _, row := range rows {
		if len(row) == 2 {
			s.variables[strings.ToLower(row[0])] = row[1]
		}
	}
	// The relay has GTID sets of its own, and keeps no secret of the primary's.
	for _, name := range []string{"gtid_executed", "gtid_purged", "gtid_owned", "report_password"} {
		delete(s.variables, name)
	}
	if s.variables["log_bin"] == "OFF" {
		return nil, errors.New("the server writes no binary log: start it with --log-bin")
	}
	s.readUTCOffset(conn)
	return s, binlog.CheckFlavour(s.variables["version"])
}

// readUTCOffset adds what clients need to tell the primary's time; the name of
// its system zone is ambiguous. A relay upstream has the variable already.
func (s *server) readUTCOffset(conn *Conn) {
	if s.isRelay() {
		return
	}
	if row, err := conn.row("SELECT TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', 'SYSTEM'))", 1); err == nil {
		s.variables[varUTCOffset] = row[0]
	}
}

// lookAt logs in at address, and reads what server is there.
func lookAt(ctx context.Context, cfg *conf.Upstream, address string) (s *server, _ error) {
	err := ask(ctx, cfg, address, func(conn *Conn) (err error) {
		s, err = readServer(conn, cfg, address)
		return err
	})
	return s, err
}

// ask opens a connection for a few queries.
func ask(ctx context.Context, cfg *conf.Upstream, address string, queries func(*Conn) error) error {
	conn, err := Connect(ctx, cfg, address, cfg.Account)
	if err != nil {
		return err
	}
	defer conn.Quit()
	return queries(conn)
}

func (s *server) isRelay() bool { return s.variables[varFollowing] != "" }

// source is the uuid of the mysqld whose log the server offers; zero before 5.6.
func (s *server) source() uuid.UUID {
	id, _ := uuid.Parse(cmp.Or(s.variables[varSourceUUID], s.variables["server_uuid"]))
	return id
}

// live reports whether new transactions are to be expected there: it is a
// writable mysqld, or a relay that events reach.
func (s *server) live() bool {
	if s.isRelay() {
		return s.variables[varFollowing] == "ON"
	}
	return s.variables["read_only"] != "ON"
}

func (s *server) sameAs(t *server) bool {
	return s.variables["server_uuid"] == t.variables["server_uuid"] && s.variables["server_id"] == t.variables["server_id"]
}

func (s *server) hasGTIDs() bool { return s.variables["gtid_mode"] == "ON" }

// offersSemiSync reports whether the plugin is loaded. Its events then carry the
// semi-sync header whether it is switched on or not.
func (s *server) offersSemiSync() bool {
	return s.variables["rpl_semi_sync_source_enabled"] != "" || s.variables["rpl_semi_sync_master_enabled"] != ""
}

// confirmIdentity checks that a new connection has reached the same server,
// which behind a name or a shared address it need not.
func (s *server) confirmIdentity(conn *Conn) error {
	name := "server_uuid"
	if s.variables[name] == "" {
		name = "server_id"
	}
	row, err := conn.row("SELECT @@GLOBAL."+name, 1)
	if err == nil && row[0] != s.variables[name] {
		err = errors.New("the address has just come to lead to another server")
	}
	return err
}

// ask opens a connection to this very server for a few queries.
func (s *server) ask(ctx context.Context, queries func(*Conn) error) error {
	return ask(ctx, s.cfg, s.address, func(conn *Conn) error {
		if err := s.confirmIdentity(conn); err != nil {
			return err
		}
		return queries(conn)
	})
}

// history is a server's gtid_executed and gtid_purged.
type history struct{ executed, purged gtid.Set }

func (s *server) readHistory(conn *Conn) (h history, err error) {
	if s.variables["gtid_mode"] == "" {
		return h, nil
	}
	// SHOW VARIABLES cuts long values short.
	row, err := conn.row("SELECT @@GLOBAL.gtid_purged, @@GLOBAL.gtid_executed", 2)
	if err == nil {
		h.purged, err = gtid.Parse(row[0])
	}
	if err == nil {
		h.executed, err = gtid.Parse(row[1])
	}
	return h, err
}

func (s *server) history(ctx context.Context) (h history, err error) {
	err = s.ask(ctx, func(conn *Conn) error {
		h, err = s.readHistory(conn)
		return err
	})
	return h, err
}

func (s *server) logStatusStatement() string {
	return binlog.LogStatusStatement(s.variables["version"])
}

// logEnd returns where the server's log ends.
func (s *server) logEnd(ctx context.Context) (end binlog.Position, _ error) {
	err := s.ask(ctx, func(conn *Conn) error {
		ends, err := conn.fileEnds(s.logStatusStatement())
		if len(ends) == 0 {
			return cmp.Or(err, errors.New("the server does not say where its log ends"))
		}
		end = ends[0]
		return nil
	})
	return end, err
}

// endsBefore goes by names alone, and is false if there is no answer.
func (s *server) endsBefore(ctx context.Context, pos binlog.Position) bool {
	end, err := s.logEnd(ctx)
	return err == nil && cmp.Or(strings.Compare(end.File, pos.File), cmp.Compare(end.Offset, pos.Offset)) < 0
}
