package snapshot

import (
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// One writer waits for another's row while the snapshot asks for its lock. The
// server sees no deadlock there, so the snapshot must back off and free them both.
func TestPauseLeavesNoWriterStuck(t *testing.T) {
	t.Parallel()
	primary := harness.StartMySQL(t, harness.MySQL84, fullMetadata)
	primary.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.t (id INT PRIMARY KEY, n INT)", "INSERT INTO shop.t VALUES (1, 0)")
	grant(t, primary, "SELECT, RELOAD, SHOW VIEW, TRIGGER, EVENT")
	relay := startRelay(t, primary, "[users.tenant]\npassword = 'tenant-s3cret'\nfilter = 'tenant'\n[filters.tenant]\ndo_db = ['shop']\n")
	running := func(statement string) {
		harness.WaitTrue(t, statement, func() bool {
			return primary.Value(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE state NOT IN ('', 'starting') AND info LIKE '"+statement+"%'") != "0"
		})
	}

	const update = "UPDATE shop.t SET n = n + 1"
	holder, waiter := primary.Connect(t), primary.Connect(t)
	holder.Exec(t, "BEGIN", update)
	waited := make(chan error, 1)
	go func() {
		_, err := waiter.TryQuery(update)
		waited <- err
	}()
	running(update)
	snapshot := harness.Background(t, relay.Command(t, "snapshot", "--filter", "tenant"))
	running("FLUSH")
	holder.Exec(t, update, "COMMIT")
	harness.Check(t, <-waited)
	if !snapshot.Wait(t).Success() {
		t.Fatal(snapshot.Log())
	}
}
