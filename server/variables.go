package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/server/query"
)

// errNoPrimaryYet has a number that a replica takes for a passing network fault.
var errNoPrimaryYet = mysql.NewError(mysql.ER_SERVER_SHUTDOWN,
	"The relay has not reached its primary yet, so it does not know the primary's settings; SHOW REPLICA STATUS on the relay says why")

// beforeContact answers what client libraries ask or set on connecting, until
// the primary's values are known. Nothing that steers replication is guessed.
var beforeContact = map[string]string{
	"version": "8.4.0-relay", "autocommit": "ON", "max_allowed_packet": "67108864", "sql_mode": "", "time_zone": "+00:00",
	"wait_timeout": "28800", "interactive_timeout": "28800", "net_read_timeout": "30", "net_write_timeout": "60", "lock_wait_timeout": "31536000",
	"character_set_client": "utf8mb4", "character_set_connection": "utf8mb4", "character_set_results": "utf8mb4",
	"character_set_server": "utf8mb4", "character_set_database": "utf8mb4", "character_set_system": "utf8mb3",
	"collation_connection": "utf8mb4_general_ci", "collation_database": "utf8mb4_general_ci", "default_collation_for_utf8mb4": "utf8mb4_general_ci",
}

// ownVariables are those whose values on the primary would be wrong for the relay.
var ownVariables = map[string]func(*Server) string{
	"server_id":                       func(s *Server) string { return fmt.Sprint(s.id) },
	"server_uuid":                     func(s *Server) string { return s.uuid.String() },
	"port":                            func(s *Server) string { return fmt.Sprint(s.port.Load()) },
	"max_connections":                 func(s *Server) string { return fmt.Sprint(s.limits.Connections) },
	"protocol_compression_algorithms": func(*Server) string { return "zlib,zstd,uncompressed" },
	"log_bin":                         func(*Server) string { return "ON" },
	"version_comment":                 func(*Server) string { return "MySQL replication relay" },
	"hostname": func(*Server) string {
		name, _ := os.Hostname()
		return name
	},
	"gtid_purged": func(s *Server) string { return s.log.Purged().Lines() },
	"gtid_executed": func(s *Server) string {
		_, executed := s.log.End()
		return executed.Lines()
	},
	// For relays downstream: whose log this is, which relays it comes through, and whether it is being fed.
	"relay_source_uuid": func(s *Server) string {
		copied := s.upstream.Variables()
		return cmp.Or(copied["relay_source_uuid"], copied["server_uuid"])
	},
	"relay_chain":     func(s *Server) string { return s.upstream.Chain() },
	"relay_following": func(s *Server) string { return onOff(s.upstream.Following()) },
}

// isWithheld names the primary's variables that the relay does not have. Without
// the semi-sync ones, a semi-sync replica goes on as an asynchronous one.
func isWithheld(name string) bool {
	return strings.HasPrefix(name, "rpl_semi_sync_") || strings.HasPrefix(name, "report_")
}

func onOff(on bool) string {
	if on {
		return "ON"
	}
	return "OFF"
}

func (s *Server) version() string {
	return cmp.Or(s.upstream.Variables()["version"], beforeContact["version"])
}

// globals is a session's view of the server's variables.
type globals struct{ *session }

func (g globals) Variable(ctx context.Context, name string) (query.Variable, error) {
	if variable, ok := g.server.ownVariable(name); ok {
		return variable, nil
	}
	if value, ok := beforeContact[name]; ok && g.server.upstream.Variables() == nil {
		return query.Variable{Value: value, Origin: query.Copied}, nil
	}
	copied, err := g.awaitPrimary(ctx)
	value, ok := copied[name]
	return query.Variable{Value: value, Origin: query.Copied, Absent: !ok}, err
}

func (g globals) Names(ctx context.Context) ([]string, error) {
	copied, err := g.awaitPrimary(ctx)
	names := slices.AppendSeq(make([]string, 0, len(copied)+2*len(ownVariables)), maps.Keys(copied))
	return slices.AppendSeq(names, maps.Keys(ownVariables)), err
}

func (s *Server) ownVariable(name string) (query.Variable, bool) {
	switch value := ownVariables[name]; {
	case name == "gtid_executed":
		return query.Variable{Value: value(s), Origin: query.Coordinate}, true
	case value != nil:
		return query.Variable{Value: value(s), Origin: query.Own}, true
	}
	return query.Variable{Origin: query.Own, Absent: true}, isWithheld(name)
}

// awaitPrimary returns the primary's variables, and waits for them if the
// relay has only just been set up.
func (g globals) awaitPrimary(ctx context.Context) (map[string]string, error) {
	if copied := g.server.upstream.Variables(); copied != nil {
		return copied, nil
	}
	patience := g.server.limits.FirstContact
	if !g.client.IsReplica {
		patience /= 20
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
		if copied := g.server.upstream.Variables(); copied != nil {
			return copied, nil
		}
	}
	return nil, errNoPrimaryYet
}
