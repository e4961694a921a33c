//go:build long

package filters

import (
	"regexp"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

const long = true

var combinedInCI = len(combinedRules)

func TestCutsWithoutGTIDsOrChecksums(t *testing.T) {
	t.Parallel()
	byPosition := []cutRun{{harness.ByPosition, false}, {harness.ByPosition, true}}
	for _, version := range harness.Versions {
		t.Run(string(version)+" no GTIDs", func(t *testing.T) { testCuts(t, version, byPosition, harness.NoGTIDs) })
		t.Run(string(version)+" no checksums", func(t *testing.T) { testCuts(t, version, everyCutRun[:2], harness.NoChecksums) })
	}
}

// withoutH1 leaves out the one hazard where the relay must differ: a native
// replica fails at the emptied XA transaction, and the relay sends it empty.
var withoutH1 = regexp.MustCompile(`(?m)^XA START 'h1'.*$`).ReplaceAllString(harness.HazardsSQL, "")

func TestMySQLModeEqualsNativeReplicaOnHazards(t *testing.T) {
	t.Parallel()
	for _, version := range []harness.Version{harness.MySQL80, harness.MySQL84, harness.MySQL96} {
		t.Run(string(version), func(t *testing.T) {
			primary := harness.StartMySQL(t, version)
			primary.Script(t, withoutH1)
			compareWithNative(t, primary, append(singleRules[1:], combinedRules...), "--replica-skip-errors=all")
		})
	}
}

func TestRollbackOnEveryVersion(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Versions {
		for _, gtids := range []string{"--gtid-mode=ON", harness.NoGTIDs} {
			t.Run(string(version)+gtids, func(t *testing.T) {
				testFilterChangesInsideTransaction(t, harness.StartMySQL(t, version, gtids), harness.StartMySQL(t, version, gtids))
			})
		}
	}
}

func TestRowsAndMasksOnMoreSeeds(t *testing.T) {
	t.Parallel()
	for seed := range uint64(9) {
		version := versionsWithNames[seed%3]
		t.Run(string(version), func(t *testing.T) { testRowsAndMasks(t, version, 10+seed) })
	}
}
