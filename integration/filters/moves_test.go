package filters

import (
	"fmt"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// A row that moves in or out was neither inserted nor deleted on the primary,
// so the replica's foreign keys must not react. They must to all other rows of
// the same statement.
func TestMovedRowsLeaveForeignKeysAlone(t *testing.T) {
	t.Parallel()
	const rules = `rows = [{ table = "shop.users", where = "active = 1" }, { table = "shop.notes", where = "shown = 1" }]`
	for _, version := range []harness.Version{harness.MySQL84, harness.MySQL96} {
		t.Run(string(version), func(t *testing.T) {
			s := newSite(t, harness.StartMySQL(t, version, fullMetadata), map[string]string{"u": rules})
			s.primary.Script(t, `CREATE DATABASE shop; USE shop;
				CREATE TABLE users (id INT PRIMARY KEY, active INT, name CHAR(9) UNIQUE);
				CREATE TABLE orders (id INT PRIMARY KEY, name CHAR(9), FOREIGN KEY (name) REFERENCES users (name) ON DELETE CASCADE ON UPDATE CASCADE);
				CREATE TABLE notes (id INT PRIMARY KEY, shown INT, user INT, FOREIGN KEY (user) REFERENCES users (id));
				INSERT users VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 1, 'c'), (4, 1, 'd'), (5, 0, 'e'), (6, 1, 'f');
				INSERT orders VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (6, 'f');
				INSERT notes VALUES (1, 0, 5);
				UPDATE users SET name = IF(id IN (2, 4), CONCAT(name, '2'), name), active = id IN (2, 4) WHERE id < 5 ORDER BY id;
				SET binlog_transaction_compression = 1;
				UPDATE users SET name = IF(id = 2, 'b3', name), active = id < 4 WHERE id < 5 ORDER BY id;
				BEGIN; UPDATE notes SET shown = 1; UPDATE users SET active = 1 WHERE id = 5; DELETE FROM users WHERE id = 6; COMMIT;`)
			replica := harness.StartMySQL(t, version)
			s.follow(t, replica, "u", harness.ByPosition)
			harness.Check(t, s.outcome(t, replica))
			for table, where := range map[string]string{"users": "active", "orders": "TRUE", "notes": "shown"} {
				const query = "SELECT * FROM shop.%s WHERE %s ORDER BY id"
				want, got := s.primary.Query(t, fmt.Sprintf(query, table, where)).Rows, replica.Query(t, fmt.Sprintf(query, table, "TRUE")).Rows
				if fmt.Sprint(got) != fmt.Sprint(want) {
					t.Errorf("%s:\n got %v\nwant %v", table, got, want)
				}
			}
		})
	}
}
