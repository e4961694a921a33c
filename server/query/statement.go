// Package query parses the SQL that clients send to the relay, and evaluates
// the part that needs only variables: SELECT without tables, SET, and SHOW
// VARIABLES and STATUS. The TiDB parser reads those. The statements that it
// lacks, most of them for replication, are read here and come back as types of
// their own for the server to carry out.
package query

import (
	"github.com/pingcap/tidb/pkg/parser/ast"
)

// Statement is one of the types in this file.
type Statement interface {
	// Parameters counts the ? in the statement.
	Parameters() int
}

type is struct{}

func (is) Parameters() int { return 0 }

// Administrative is a Statement that changes the relay.
type Administrative interface {
	Statement
	administrative()
}

type admin struct{ is }

func (admin) administrative() {}

// Evaluable is a statement for Session.Run, which may still find that it needs the primary.
type Evaluable struct {
	node ast.StmtNode
	// markers holds the offset of each ? in the text.
	markers []int
}

// Other is a statement that only the primary can judge.
type Other struct {
	is
	text    string
	dialect Dialect
}

// Prepare is PREPARE name FROM source.
type Prepare struct {
	is
	// Both are as typed. Source is a string literal or a user variable.
	Name, Source string
}

// Text spells the statement with nothing else in it, so that the primary can find no other source.
func (p Prepare) Text() string { return "PREPARE " + p.Name + " FROM " + p.Source }

// Refused is a statement that acts on the server it is sent to, which the relay
// does not carry out and must not pass on.
type Refused struct {
	is
	What string
}

// ShowLogs is SHOW BINARY LOGS.
type ShowLogs struct{ is }

// ShowLogStatus is SHOW BINARY LOG STATUS.
type ShowLogStatus struct{ is }

// ShowEvents is SHOW BINLOG EVENTS or SHOW RELAYLOG EVENTS.
type ShowEvents struct {
	is
	File string // empty for the oldest
	From uint64
	Page
}

// Page is a LIMIT clause.
type Page struct{ Skip, Limit uint64 }

// ShowDiagnostics is SHOW [COUNT(*)] WARNINGS or ERRORS.
type ShowDiagnostics struct {
	is
	ErrorsOnly, CountOnly bool
	Page
}

// ShowReplicas is SHOW REPLICAS, or with Legacy SHOW SLAVE HOSTS.
type ShowReplicas struct {
	is
	Legacy bool
}

// ShowReplicaStatus is SHOW REPLICA STATUS, or with Legacy SHOW SLAVE STATUS.
type ShowReplicaStatus struct {
	is
	Legacy bool
}

// ShowProcesses is SHOW [FULL] PROCESSLIST.
type ShowProcesses struct {
	is
	Full bool
}

// Kill is KILL [CONNECTION | QUERY] id.
type Kill struct {
	ID        Expression
	QueryOnly bool
}

// PurgeTo is PURGE BINARY LOGS TO file.
type PurgeTo struct {
	admin
	File string
}

// PurgeBefore is PURGE BINARY LOGS BEFORE time.
type PurgeBefore struct {
	admin
	Time Expression
}

// SetReplica is START REPLICA or STOP REPLICA.
type SetReplica struct {
	admin
	Running bool
	// ApplierOnly is set when only SQL_THREAD is named. The relay has none.
	ApplierOnly bool
}

// ResetReplica is RESET REPLICA ALL.
type ResetReplica struct{ admin }

// ChangeSource is CHANGE REPLICATION SOURCE TO or CHANGE MASTER TO.
type ChangeSource struct {
	admin
	Options []Option
}

// Option is one clause of ChangeSource, with MASTER in its name spelled SOURCE.
type Option struct{ Name, Value string }

// Expression is an argument of a statement, for Session.Value.
type Expression struct {
	node    ast.ExprNode
	markers []int
}

// Parameters counts the ? in the statement.
func (e Evaluable) Parameters() int { return len(e.markers) }

// Parameters counts the ? in the statement.
func (k Kill) Parameters() int { return len(k.ID.markers) }

// Parameters counts the ? in the statement.
func (p PurgeBefore) Parameters() int { return len(p.Time.markers) }
