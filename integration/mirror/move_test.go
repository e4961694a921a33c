package mirror

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestReplicaMovesBetweenSources(t *testing.T) {
	t.Parallel()
	c := startChain(t, harness.MySQL84)
	second := harness.StartRelay(t, harness.RelayConfig{Upstream: c.relay.Addr()})
	second.WaitStored(t, c.primary)
	var replicas []*harness.MySQL
	for _, mode := range harness.Modes {
		replica := harness.StartMySQL(t, harness.MySQL84)
		replica.Follow(t, c.primary.Repl(), mode)
		replicas = append(replicas, replica)
	}
	writers := c.primary.StartWriters(t, 2, 10*time.Millisecond)
	move := func(port int) {
		for _, replica := range replicas {
			replica.MoveTo(t, port)
		}
	}
	advance := func() {
		writers.WaitMore(t, 10)
		for _, replica := range replicas {
			replica.WaitApplied(t, c.primary)
		}
	}

	advance()
	for _, port := range []int{c.relay.Port, second.Port, c.primary.Port} {
		move(port)
		c.primary.Rotate(t)
		advance()
	}

	// The replicas arrive with more than the relay has: later in its file, then in a file that it has never seen.
	for _, port := range []int{c.relay.Port, second.Port} {
		for _, rotate := range []bool{false, true} {
			c.link.Stall()
			if rotate {
				c.primary.Rotate(t)
			}
			advance()
			move(port)
			for _, replica := range replicas {
				replica.WaitReplica(t, func(s harness.ReplicaStatus) error {
					if !strings.Contains(s["Replica_IO_State"], "to send event") {
						return errors.New("has not asked for the log yet")
					}
					return nil
				})
			}
			writers.WaitMore(t, 20)
			c.link.Resume()
			advance()
			move(c.primary.Port)
		}
	}
	writers.Stop()
	c.requireEqual(t, replicas...)
	harness.EqualFiles(t, c.primary, second)
}

func TestRestartWithPrimaryDown(t *testing.T) {
	t.Parallel()
	c := startChain(t, harness.MySQL84)
	c.primary.Commit(t, 5)
	c.primary.Rotate(t)
	c.primary.Commit(t, 5)
	c.relay.WaitStored(t, c.primary)
	end, rows, version := c.primary.LogStatus(t), c.primary.Contents(t), c.primary.Value(t, "SELECT VERSION()")
	c.primary.Kill()

	var replicas []*harness.MySQL
	for _, mode := range harness.Modes {
		if mode == harness.ByPosition {
			c.relay.Stop(t)
		} else {
			c.relay.Kill()
		}
		c.relay.Start(t)
		harness.Check(t, c.relay.At(end))
		if got := c.relay.Value(t, "SELECT VERSION()"); !strings.HasPrefix(got, version) {
			t.Errorf("version %q, want the primary's, %q", got, version)
		}
		replica := c.replica(t, mode)
		replica.WaitPosition(t, end.Position)
		harness.Check(t, rows.Diff(replica.Contents(t)))
		replicas = append(replicas, replica)
	}

	// The killed primary's file has no Rotate or Stop: the relay seals it and goes on.
	c.primary.Start(t)
	c.primary.Commit(t, 5)
	c.requireEqual(t, replicas...)
	c.primary.Stop(t)
	c.primary.Start(t)
	c.primary.Commit(t, 5)
	c.requireEqual(t, replicas...)
	for _, mode := range harness.Modes {
		c.requireSameDump(t, harness.DumpRequest{Mode: mode})
	}
}
