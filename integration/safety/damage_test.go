package safety

import (
	"os"
	"strconv"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/mysql-relay/relay/integration/harness"
)

// flipByte damages the body of the middle row event of a file, and returns that event's offset.
func flipByte(t *testing.T, path string) string {
	t.Helper()
	var rows []harness.Event
	for _, event := range harness.ReadEvents(t, path) {
		if event.Type() == replication.WRITE_ROWS_EVENTv2 {
			rows = append(rows, event)
		}
	}
	victim := rows[len(rows)/2]
	data, err := os.ReadFile(path)
	harness.Check(t, err)
	data[victim.LogPos()-6] ^= 0x20
	harness.Check(t, os.WriteFile(path, data, 0o600))
	return strconv.FormatInt(victim.LogPos()-int64(len(victim)), 10)
}

func requireDamage(t *testing.T, relay *harness.Relay, parts ...string) {
	t.Helper()
	if r := harness.Execute(t, relay.Command(t, "verify")); r.ExitCode != 1 || !harness.ContainsAll(r.Stdout+r.Stderr, parts...) {
		t.Fatalf("verify: %+v, want exit code 1 and %q", r, parts)
	}
}

func TestVerifyAndRepair(t *testing.T) {
	t.Parallel()
	primary, relay := startAlone(t, "")
	for range 3 {
		primary.Commit(t, 5)
		primary.Rotate(t)
	}
	primary.Commit(t, 5)
	relay.WaitStored(t, primary)
	harness.Output(t, relay.Command(t, "verify")) // beside the running relay
	files := relay.Files(t)

	for name, damage := range map[string]func(*testing.T) []string{
		"flipped bit":                  func(t *testing.T) []string { return []string{"binlog.000002", flipByte(t, files[1])} },
		"flipped bit in the open file": func(t *testing.T) []string { return []string{"binlog.000004", flipByte(t, files[3])} },
		"cut short": func(t *testing.T) []string {
			harness.Check(t, os.Truncate(files[1], 500))
			return []string{"binlog.000002"}
		},
		"missing": func(t *testing.T) []string {
			harness.Check(t, os.Remove(files[2]))
			return []string{"binlog.000003"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			relay.Stop(t)
			parts := damage(t)
			requireDamage(t, relay, parts...)
			harness.Output(t, relay.Command(t, "verify", "--repair"))
			harness.Output(t, relay.Command(t, "verify"))
			relay.Start(t)
			harness.EqualFiles(t, primary, relay)
		})
	}

	t.Run("the primary has purged it", func(t *testing.T) {
		relay.Stop(t)
		offset := flipByte(t, files[0])
		primary.Purge(t, "binlog.000002")
		if r := harness.Execute(t, relay.Command(t, "verify", "--repair")); r.ExitCode != 1 {
			t.Errorf("repair: %+v, want exit code 1", r)
		}
		requireDamage(t, relay, "binlog.000001", offset)
	})
}

// TestDamageIsNotATornTail damages synced data in the open file, which may be the only copy of the commits after it.
func TestDamageIsNotATornTail(t *testing.T) {
	t.Parallel()
	primary, relay := startAlone(t, "")
	primary.Commit(t, 9)
	relay.WaitStored(t, primary)
	end, path := relay.LogStatus(t), relay.Files(t)[0]
	primary.Kill()
	relay.Stop(t)

	t.Run("a torn tail is cut", func(t *testing.T) {
		data, err := os.ReadFile(path)
		harness.Check(t, err)
		events := harness.ReadEvents(t, path)
		harness.Check(t, os.WriteFile(path, append(data, events[len(events)-5][:40]...), 0o600))
		relay.Start(t)
		harness.Check(t, relay.At(end))
		relay.Stop(t)
	})

	t.Run("damage is kept", func(t *testing.T) {
		offset := flipByte(t, path)
		serve := harness.Background(t, relay.Command(t, "serve"))
		harness.WaitTrue(t, "the relay to serve or give up", func() bool { return !serve.Running() || relay.At(end) == nil })
		serve.Kill()
		if events := harness.ReadEvents(t, path); events[len(events)-1].LogPos() != end.Offset {
			t.Fatalf("the file was cut back to %v", events[len(events)-1])
		}
		requireDamage(t, relay, end.File, offset)
	})
}

func TestPrimaryFileEndsInHalfAnEvent(t *testing.T) {
	t.Parallel()
	primary := harness.StartMySQL(t, harness.MySQL84)
	primary.CreateLedger(t)
	primary.Commit(t, 3)
	whole := primary.LogStatus(t)
	primary.Exec(t, harness.Entry(5000))
	primary.Rotate(t)
	primary.Commit(t, 3)
	path := primary.BinlogPath(whole.File)
	data, err := os.ReadFile(path)
	harness.Check(t, err)
	harness.Check(t, os.Truncate(path, whole.Offset+2500))

	relay := harness.StartRelay(t, harness.RelayConfig{Upstream: primary.Addr()})
	t.Log(relay.WaitLog(t, "truncated", whole.Position.String()))
	harness.Check(t, relay.At(whole))
	_, err = relay.Dump(t, harness.DumpRequest{}).Drain()
	harness.Check(t, err)

	harness.Check(t, os.WriteFile(path, data, 0o600))
	harness.EqualFiles(t, primary, relay)
}
