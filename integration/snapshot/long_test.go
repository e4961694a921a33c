//go:build long

package snapshot

import (
	"fmt"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestEveryVersion(t *testing.T) {
	for _, v := range []harness.Version{harness.MySQL80, harness.MySQL84, harness.MySQL96} {
		t.Run(fmt.Sprint(v, "/predicates"), func(t *testing.T) { comparePredicates(t, v, 2, 30_000) })
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(v, "/snapshot/", seed), func(t *testing.T) { snapshotUnderLoad(t, v, 10+seed, harness.Modes...) })
		}
	}
}
