//go:build long

package admin

import (
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestShowEqualsEveryVersion(t *testing.T) {
	for _, version := range harness.Versions {
		t.Run(string(version), func(t *testing.T) { compareShows(t, version) })
	}
	t.Run("without GTIDs or checksums", func(t *testing.T) { compareShows(t, harness.MySQL80, harness.NoGTIDs, harness.NoChecksums) })
}
