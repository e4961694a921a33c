//go:build long

package logread

import (
	"fmt"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestUndoAndRedoOfManyRandomTables(t *testing.T) {
	for _, v := range harness.Versions {
		for seed := range uint64(15) {
			t.Run(fmt.Sprint(v, "/mixed/", seed), func(t *testing.T) { roundTrip(t, server(t, v), 100+seed) })
			t.Run(fmt.Sprint(v, "/each type/", seed), func(t *testing.T) { findEachType(t, server(t, v), 100+seed) })
		}
	}
}
