//go:build long

package mirror

import (
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestWorkloadMatrix(t *testing.T) {
	t.Parallel()
	pairs := [][2]harness.Version{{harness.MySQL57, harness.MySQL80}, {harness.MySQL84, harness.MySQL96}}
	for _, v := range harness.Versions {
		pairs = append(pairs, [2]harness.Version{v, v})
	}
	var setups []setup
	for _, pair := range pairs {
		for _, format := range []string{"ROW", "STATEMENT", "MIXED"} {
			for bits := range 4 {
				setups = append(setups, setup{primary: pair[0], replica: pair[1], format: format, noGTIDs: bits&1 != 0, noChecksums: bits&2 != 0})
			}
		}
		// With v1 row events, 8.0.33 cannot read back its own log of the workload; 8.3 dropped them.
		if pair[0] == harness.MySQL57 {
			setups = append(setups, setup{primary: pair[0], replica: pair[1], format: "ROW", v1Rows: true})
		}
	}
	runSetups(t, setups)
}
