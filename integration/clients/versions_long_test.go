//go:build long

package clients

import (
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestEveryVersion(t *testing.T) {
	for _, version := range harness.Versions {
		t.Run(string(version), func(t *testing.T) {
			t.Run("compression", func(t *testing.T) { compression(t, version) })
			t.Run("early, with TLS", func(t *testing.T) { comeEarly(t, version, true) })
			t.Run("proxy", func(t *testing.T) { newSite(t, version).canal(t) })
		})
	}
}
