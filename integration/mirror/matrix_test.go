package mirror

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

// setup is one way to configure a primary and its replicas.
type setup struct {
	primary, replica     harness.Version
	format               string
	noGTIDs, noChecksums bool
	v1Rows               bool
}

func (s setup) options() []string {
	options := []string{"--binlog-format=" + s.format}
	if s.noGTIDs {
		options = append(options, harness.NoGTIDs)
	}
	if s.noChecksums {
		options = append(options, harness.NoChecksums)
	}
	if s.v1Rows {
		options = append(options, "--log-bin-use-v1-row-events")
	}
	return options
}

// TestWorkload has each version and each setting at least once. TestWorkloadMatrix has every combination.
func TestWorkload(t *testing.T) {
	t.Parallel()
	runSetups(t, []setup{
		{primary: harness.MySQL57, replica: harness.MySQL57, format: "ROW", v1Rows: true},
		{primary: harness.MySQL80, replica: harness.MySQL80, format: "STATEMENT", noGTIDs: true},
		{primary: harness.MySQL84, replica: harness.MySQL84, format: "ROW"},
		{primary: harness.MySQL96, replica: harness.MySQL96, format: "MIXED", noChecksums: true},
		{primary: harness.MySQL57, replica: harness.MySQL80, format: "MIXED", noGTIDs: true, noChecksums: true},
		{primary: harness.MySQL84, replica: harness.MySQL96, format: "ROW", noGTIDs: true},
	})
}

func runSetups(t *testing.T, setups []setup) {
	for _, s := range setups {
		t.Run(fmt.Sprintf("%s to %s %s", s.primary, s.replica, strings.ReplaceAll(strings.Join(s.options(), " "), "--", "")), func(t *testing.T) {
			t.Parallel()
			s.run(t)
		})
	}
}

func (s setup) run(t *testing.T) {
	c := startChain(t, s.primary, s.options()...)
	modes, replicaOptions := harness.Modes, []string(nil)
	if s.noGTIDs {
		modes, replicaOptions = []harness.Mode{harness.ByPosition}, []string{harness.NoGTIDs}
	}
	var replicas []*harness.MySQL
	for _, mode := range modes {
		replica := harness.StartMySQL(t, s.replica, replicaOptions...)
		replica.Follow(t, c.relay.Endpoint, mode)
		replicas = append(replicas, replica)
	}

	workload := strings.ReplaceAll(harness.WorkloadSQL, "binlog_format = ROW", "binlog_format = "+s.format)
	if s.primary == harness.MySQL57 {
		// 5.7 cannot insert the rows that this branch changes, and 8.0 stops at an XA branch that changes none.
		workload = regexp.MustCompile(`XA START 'a6'.*`).ReplaceAllString(workload, "")
	}
	c.primary.ForceScript(t, workload)
	if got := c.primary.Value(t, "SELECT COUNT(*) FROM shop.settings WHERE k = 'done'"); got != "1" {
		t.Fatal("the workload did not reach its end")
	}
	c.requireEqual(t, replicas...)
	for _, mode := range modes {
		c.requireSameDump(t, harness.DumpRequest{Mode: mode})
	}
	hasV1 := slices.ContainsFunc(harness.ReadEvents(t, c.relay.Files(t)[0]), func(e harness.Event) bool { return e.Type() == replication.WRITE_ROWS_EVENTv1 })
	if s.v1Rows && !hasV1 {
		t.Fatal("the log has no v1 row events")
	}
}
