package harness

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Mode is how a replica tells its source where to start.
type Mode string

// The two modes.
const (
	ByPosition Mode = "position"
	ByGTID     Mode = "gtid"
)

// Modes lists both modes.
var Modes = []Mode{ByPosition, ByGTID}

var (
	spelling57 = strings.NewReplacer("RESET BINARY LOGS AND GTIDS", "RESET MASTER",
		"CHANGE REPLICATION SOURCE", "CHANGE MASTER", "SHOW REPLICAS", "SHOW SLAVE HOSTS",
		"REPLICATION", "REPLICATION", "REPLICA", "SLAVE", "SOURCE_", "MASTER_",
		"replica_", "slave_", "source_", "master_")
	spelling80     = strings.NewReplacer("RESET BINARY LOGS AND GTIDS", "RESET MASTER")
	currentColumns = strings.NewReplacer("Slave", "Replica", "Master", "Source")
)

// Spell turns a replication statement, written as for 8.4, into this server's words.
func (m *MySQL) Spell(statement string) string {
	switch m.Version {
	case MySQL57:
		return spelling57.Replace(statement)
	case MySQL80:
		return spelling80.Replace(statement)
	default:
		return statement
	}
}

// Follow replicates from source, from the start of its log or from this
// server's GTID set. Options are further CHANGE REPLICATION SOURCE clauses.
func (m *MySQL) Follow(t T, source Endpoint, mode Mode, options ...string) {
	t.Helper()
	m.mode = mode
	clauses := []string{
		fmt.Sprintf("SOURCE_HOST = '%s', SOURCE_PORT = %d, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s'", Host, source.Port, source.User, source.Password),
		fmt.Sprintf("SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 100000, SOURCE_SSL = %d, SOURCE_AUTO_POSITION = %d", bit(source.TLS), bit(mode == ByGTID)),
	}
	if m.Version != MySQL57 {
		clauses = append(clauses, "GET_SOURCE_PUBLIC_KEY = 1")
	}
	m.StopReplica(t)
	m.Exec(t, m.Spell("RESET REPLICA ALL"))
	m.ChangeSource(t, append(clauses, options...)...)
	m.StartReplica(t)
}

// FollowFrom replicates from a position of source.
func (m *MySQL) FollowFrom(t T, source Endpoint, from Position, options ...string) {
	t.Helper()
	m.Follow(t, source, ByPosition, append(options, from.clauses())...)
}

func (p Position) clauses() string {
	return fmt.Sprintf("SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %d", p.File, p.Offset)
}

func bit(on bool) int {
	if on {
		return 1
	}
	return 0
}

// ChangeSource runs CHANGE REPLICATION SOURCE TO.
func (m *MySQL) ChangeSource(t T, clauses ...string) {
	t.Helper()
	m.Exec(t, m.Spell("CHANGE REPLICATION SOURCE TO "+strings.Join(clauses, ", ")))
}

// MoveTo points a running replica at another port. MySQL forgets its position
// when the address changes, so in position mode the same one is named again.
func (m *MySQL) MoveTo(t T, port int) {
	t.Helper()
	m.StopReplica(t)
	clauses := []string{fmt.Sprintf("SOURCE_HOST = '%s', SOURCE_PORT = %d", Host, port)}
	if m.mode == ByPosition {
		clauses = append(clauses, m.ReplicaStatus(t).Applied().clauses())
	}
	m.ChangeSource(t, clauses...)
	m.StartReplica(t)
}

// StartReplica starts both replication threads.
func (m *MySQL) StartReplica(t T) {
	t.Helper()
	m.Exec(t, m.Spell("START REPLICA"))
}

// StopReplica stops both replication threads.
func (m *MySQL) StopReplica(t T) {
	t.Helper()
	m.Exec(t, m.Spell("STOP REPLICA"))
}

// ReplicaStatus is SHOW REPLICA STATUS under the column names of 8.4.
type ReplicaStatus map[string]string

// ReplicaStatus returns the state of the replication threads.
func (m *MySQL) ReplicaStatus(t T) ReplicaStatus {
	t.Helper()
	table := m.Query(t, m.Spell("SHOW REPLICA STATUS"))
	if len(table.Rows) == 0 {
		t.Fatalf("MySQL on port %d is not a replica", m.Port)
	}
	for i, name := range table.Columns {
		table.Columns[i] = currentColumns.Replace(name)
	}
	return table.Record(0)
}

// Received returns how far the receiver has read.
func (s ReplicaStatus) Received() Position {
	return s.position("Source_Log_File", "Read_Source_Log_Pos")
}

// Applied returns how far the applier has come.
func (s ReplicaStatus) Applied() Position {
	return s.position("Relay_Source_Log_File", "Exec_Source_Log_Pos")
}

func (s ReplicaStatus) position(file, offset string) Position {
	n, _ := strconv.ParseInt(s[offset], 10, 64) // always a number
	return Position{s[file], n}
}

// Err returns the error that stopped a thread for good, if any.
func (s ReplicaStatus) Err() error {
	for _, thread := range []string{"IO", "SQL"} {
		if code := s["Last_"+thread+"_Errno"]; code != "0" && s["Replica_"+thread+"_Running"] == "No" {
			return fmt.Errorf("replica's %s thread stopped with error %s: %s", thread, code, s["Last_"+thread+"_Error"])
		}
	}
	return nil
}

// WaitReplica polls until check accepts the status. It fails at once if replication breaks.
func (m *MySQL) WaitReplica(t T, check func(ReplicaStatus) error) {
	t.Helper()
	Eventually(t, func() error {
		status := m.ReplicaStatus(t)
		Check(t, status.Err())
		if err := check(status); err != nil {
			return fmt.Errorf("replica on port %d (received %v, applied %v, %q, %q): %w",
				m.Port, status.Received(), status.Applied(), status["Replica_IO_State"], status["Last_IO_Error"], err)
		}
		return nil
	})
}

// WaitApplied waits until the replica has applied all that primary has logged
// so far, judged by GTIDs or by position as it follows.
func (m *MySQL) WaitApplied(t T, primary *MySQL) {
	t.Helper()
	if end := primary.LogStatus(t); m.mode == ByGTID {
		m.WaitGTIDs(t, end.GTIDs)
	} else {
		m.WaitPosition(t, end.Position)
	}
}

// WaitGTIDs waits until the replica has executed set.
func (m *MySQL) WaitGTIDs(t T, set string) {
	t.Helper()
	m.WaitReplica(t, func(ReplicaStatus) error { return m.Executed(t, set) })
}

// Executed returns an error unless the server has executed all of set.
func (m *MySQL) Executed(t T, set string) error {
	t.Helper()
	if missing := m.Value(t, "SELECT GTID_SUBTRACT('"+set+"', @@global.gtid_executed)"); missing != "" {
		return fmt.Errorf("lacks %s", missing)
	}
	return nil
}

// WaitPosition waits until the replica has applied its source's log up to end.
func (m *MySQL) WaitPosition(t T, end Position) {
	t.Helper()
	m.WaitReplica(t, func(s ReplicaStatus) error {
		if s.Applied().Before(end) {
			return fmt.Errorf("is short of %v", end)
		}
		return nil
	})
}

// WaitBroken waits until a replication thread stops on an error, and returns that error.
func (m *MySQL) WaitBroken(t T) (broken error) {
	t.Helper()
	Eventually(t, func() error {
		if broken = m.ReplicaStatus(t).Err(); broken == nil {
			return errors.New("replication runs without error")
		}
		return nil
	})
	return broken
}
