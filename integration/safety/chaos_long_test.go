//go:build long

package safety

import "testing"

func TestChaosAtLength(t *testing.T) {
	t.Parallel()
	runChaos(t, 500)
}
