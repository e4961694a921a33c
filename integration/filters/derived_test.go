package filters

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

const maskedEmail = `mask_key = "key"
rows = [{ table = "shop.%", where = "shown = 1" }]
masks = [{ table = "shop.%", column = "email", with = "hash" }, `

// A row has the same generated columns whether it came in the seed or in the
// stream, and they are computed from what the mask left.
func TestGeneratedColumnsFollowTheirMaskedSource(t *testing.T) {
	t.Parallel()
	versions := []harness.Version{harness.MySQL84}
	if long {
		versions = versionsWithNames
	}
	for _, version := range versions {
		t.Run(string(version), func(t *testing.T) { testGeneratedColumns(t, version) })
	}
}

func testGeneratedColumns(t *testing.T, version harness.Version) {
	both := func(with string) string {
		return maskedEmail + fmt.Sprintf(`{ table = "shop.%%", column = "s", with = %q }, { table = "shop.%%", column = "v", with = %[1]q }]`, with)
	}
	s := newSite(t, harness.StartMySQL(t, version, fullMetadata), map[string]string{"u": both("recompute"), "hashed": both("hash"), "bare": maskedEmail + "]"})
	const columns = "id INT, shown INT, email VARCHAR(40), s VARCHAR(40) AS (UPPER(email)) STORED, v VARCHAR(40) AS (REVERSE(s)), KEY (s), KEY (v)"
	tables := []string{"keyed", "keyless"}
	write := func(script string) {
		for _, table := range tables {
			s.primary.Script(t, "USE shop;"+strings.ReplaceAll(script, "§", table))
		}
	}
	s.primary.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.keyed ("+columns+", PRIMARY KEY (id))", "CREATE TABLE shop.keyless ("+columns+")",
		"GRANT ALL ON *.* TO "+harness.ReplUser)
	write("INSERT § (id, shown, email) VALUES (1, 1, 'SECRET one@example.com'), (2, 1, 'SECRET 2'), (3, 0, 'SECRET 3'), (4, 1, NULL), (5, 1, 'SECRET 5')")
	s.relay.WaitStored(t, s.primary)

	for user, reason := range map[string]string{"bare": "generates column s", "hashed": "generates column s"} {
		s.requireStop(t, s.drain(t, user, harness.Position{}), "[filters."+user+"]", reason, "recompute")
		if refusal := harness.Execute(t, s.relay.Command(t, "snapshot", "--filter", user)); refusal.ExitCode == 0 || !strings.Contains(refusal.Stderr, "recompute") {
			t.Errorf("the snapshot for %s says: %s", user, refusal.Stderr)
		}
	}
	seeded, streamed := harness.StartMySQL(t, version), harness.StartMySQL(t, version)
	seeded.Script(t, harness.Output(t, s.relay.Command(t, "snapshot", "--filter", "u")))
	seeded.FollowFrom(t, s.as("u"), s.primary.LogStatus(t).Position)
	link := s.follow(t, streamed, "u", harness.ByGTID)
	write(`INSERT § (id, shown, email) VALUES (6, 1, 'SECRET one@example.com'); UPDATE § SET email = 'SECRET new' WHERE id IN (2, 4);
		UPDATE § SET shown = 1 - shown WHERE id IN (3, 4); DELETE FROM § WHERE id = 5; UPDATE § SET id = 7 WHERE id = 1;`)
	for _, replica := range []*harness.MySQL{seeded, streamed} {
		harness.Check(t, s.outcome(t, replica))
		for _, table := range tables {
			const query = "SELECT GROUP_CONCAT(id ORDER BY id) FROM shop.%s FORCE INDEX (v) WHERE s = BINARY UPPER(email) AND v = BINARY REVERSE(s) AND v > ''"
			if got := replica.Value(t, fmt.Sprintf(query, table)); got != "2,3,6,7" {
				t.Errorf("in %s, these rows are consistent: %s", table, got)
			}
		}
	}
	harness.EqualTables(t, seeded, streamed)
	requireUnsent(t, link, secret, "TERCES")
}
