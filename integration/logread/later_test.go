package logread

import (
	"strings"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

func TestScriptsStopAtRowsThatHaveChanged(t *testing.T) {
	for _, v := range []harness.Version{harness.MySQL57, harness.MySQL84} {
		m := server(t, v)
		m.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.t (id INT PRIMARY KEY, v VARCHAR(9), b TEXT, j JSON)", "CREATE TABLE d.keyless (v INT)")
		var flags []string
		if v == harness.MySQL57 {
			flags = upstream(t, m)
		}
		const insert = "INSERT INTO d.t VALUES (3, 'c', REPEAT('x', 300), NULL)"
		for _, c := range []struct{ change, later, forced string }{
			{"UPDATE d.t SET v = 'x', b = 'y'", "DELETE FROM d.t WHERE id = 1", "2b"},
			{"UPDATE d.t SET v = 'x'", "UPDATE d.t SET v = 'X' WHERE id = 1", "1a,2b"},
			{"UPDATE d.t SET j = '[1]'", "UPDATE d.t SET j = '[2]' WHERE id = 1", "1a,2b"},
			{"UPDATE d.t SET j = '[1]'", "DELETE FROM d.t WHERE id = 1", "2b"},
			{insert, "DELETE FROM d.t WHERE id = 3", "1a,2b"},
			{insert, "UPDATE d.t SET b = REPEAT('y', 300) WHERE id = 3", "1a,2b"},
			{"INSERT INTO d.keyless VALUES (1), (2)", "UPDATE d.keyless SET v = 3 WHERE v = 1", "1a,2b"},
		} {
			m.Exec(t, "DELETE FROM d.t", "INSERT INTO d.t (id, v) VALUES (1, 'a'), (2, 'b')")
			args := append([]string{"sql", "--undo", logOf(t, m, c.change)}, flags...)
			m.Exec(t, c.later)
			stopsScript(t, m, relay(t, args...), "is gone or has been changed since; the transactions above this one are done; to go on regardless make the rest of the script with --force")
			apply(t, m, relay(t, append(args, "--force")...))
			equal(t, c.later, m.Value(t, "SELECT GROUP_CONCAT(id, v ORDER BY id) FROM d.t"), c.forced)
		}
		stopsScript(t, m, relay(t, append([]string{"sql", logOf(t, m, "DELETE FROM d.t")}, flags...)...), "is gone")
	}
}

// Under a minimal image, a redo cannot know that an UPDATE sets what is there already.
func TestRedoOfAnUpdateThatChangesNothing(t *testing.T) {
	m := server(t, harness.MySQL84)
	m.Exec(t, "CREATE DATABASE d", "CREATE TABLE d.t (id INT PRIMARY KEY, v INT)", "INSERT INTO d.t VALUES (1, 1)")
	script := relay(t, "sql", logOf(t, m, "SET binlog_row_image = MINIMAL", "UPDATE d.t SET v = 2"))
	apply(t, m, script)
	m.Exec(t, "DELETE FROM d.t")
	stopsScript(t, m, script, "is gone")
}

func TestCascades(t *testing.T) {
	const update, remove = "UPDATE d.`pa'rent` SET id = id + 1 ORDER BY id DESC", "DELETE FROM d.`pa'rent` WHERE id = 3"
	for _, v := range []harness.Version{harness.MySQL57, harness.MySQL84, harness.MySQL96} {
		t.Run(string(v), func(t *testing.T) {
			m := server(t, v)
			m.Exec(t, "CREATE DATABASE d", "USE d", "CREATE TABLE `pa'rent` (id INT PRIMARY KEY, a INT, b INT, note INT, UNIQUE (a, b))",
				"CREATE TABLE `chi``ld` (id INT, up INT, FOREIGN KEY (up) REFERENCES `pa'rent` (id) ON DELETE CASCADE ON UPDATE CASCADE)",
				"CREATE TABLE ward (a INT, b INT, FOREIGN KEY (a, b) REFERENCES `pa'rent` (a, b) ON DELETE SET NULL ON UPDATE SET NULL)",
				"CREATE TABLE lone (id INT PRIMARY KEY)",
				"CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE)",
				"INSERT INTO `pa'rent` VALUES (1, 1, 1, 0), (2, 2, 2, 0), (3, 3, 3, 0)", "INSERT INTO ward VALUES (1, 1)",
				"INSERT INTO `chi``ld` VALUES (1, 1), (2, 2), (2, 2), (3, 3)")
			flags := upstream(t, m)
			undo := func(path string, more ...string) string {
				return relay(t, append(append([]string{"sql", "--undo", path}, flags...), more...)...)
			}
			undoes := func(changes ...string) {
				t.Helper()
				before := m.Contents(t)
				apply(t, m, undo(logOf(t, m, changes...)))
				sameContents(t, m, "undo", before)
			}
			const insert = "INSERT INTO d.`pa'rent` VALUES (8, 1, 8, 0), (9, 9, 9, 0)"
			undoes(update, "UPDATE d.`pa'rent` SET note = 1")
			undoes(insert, "INSERT INTO d.`chi``ld` VALUES (9, 9)", "INSERT INTO d.tree VALUES (1, NULL), (2, 1), (3, 2)")

			undoes("INSERT INTO d.tree VALUES (7, 7)")
			root := logOf(t, m, "INSERT INTO d.tree VALUES (7, 7)")
			m.Exec(t, "INSERT INTO d.tree VALUES (8, 7)")
			stopsScript(t, m, undo(root), "rows added since refer to the row of d.tree")

			path := logOf(t, m, insert)
			for add, takeBack := range map[string]string{
				"INSERT INTO d.`chi``ld` VALUES (9, 8)": "DELETE FROM d.`chi``ld` WHERE id = 9",
				"INSERT INTO d.ward VALUES (9, 9)":      "DELETE FROM d.ward WHERE a = 9",
			} {
				m.Exec(t, add)
				stopsScript(t, m, undo(path), "rows added since refer to the row of d.pa'rent")
				m.Exec(t, takeBack)
			}
			apply(t, m, undo(path))

			path = logOf(t, m, "INSERT INTO d.lone VALUES (1)")
			m.Exec(t, "CREATE TABLE d.late (up INT, FOREIGN KEY (up) REFERENCES lone (id) ON DELETE CASCADE)")
			stopsScript(t, m, undo(path), "deletes from d.lone would cascade")

			const changeKey = "UPDATE d.`pa'rent` SET b = b + 10"
			if v == harness.MySQL96 { // logs them
				bothWays(t, m, update, remove, changeKey)
				return
			}
			stopsScript(t, m, undo(logOf(t, m, changeKey)), "key changes in d.pa'rent may have cascaded")
			path = logOf(t, m, remove)
			stopsScript(t, m, undo(path), "deletes from d.pa'rent may have cascaded")
			apply(t, m, undo(path, "--allow-cascades"))
			equal(t, "parents", m.Value(t, "SELECT COUNT(*) FROM d.`pa'rent`"), "3")
		})
	}
}

func TestCascadesThatMeetInOneRow(t *testing.T) {
	m := server(t, harness.MySQL96)
	const refers = " REFERENCES a (id) ON UPDATE CASCADE"
	m.Exec(t, "CREATE DATABASE d", "USE d", "CREATE TABLE a (id INT PRIMARY KEY)", "INSERT INTO a VALUES (1), (2)",
		"CREATE TABLE pair (x INT, y INT, FOREIGN KEY (x)"+refers+", FOREIGN KEY (y)"+refers+")", "INSERT INTO pair VALUES (1, 1), (1, 2), (1, 1)")
	bothWays(t, m, "UPDATE d.a SET id = id + 10")

	m.Exec(t, "USE d", "CREATE TABLE person (name CHAR(3) PRIMARY KEY)", "INSERT INTO person VALUES ('ada')",
		"CREATE TABLE pet (id INT PRIMARY KEY, owner CHAR(3), FOREIGN KEY (owner) REFERENCES person (name) ON UPDATE CASCADE)",
		"INSERT INTO pet VALUES (1, 'Ada'), (2, 'ada')")
	bothWays(t, m, "UPDATE d.person SET name = 'bo'", "UPDATE d.person SET name = 'Bo'")
	renamed := logOf(t, m, "UPDATE d.person SET name = 'BO'")
	m.Exec(t, "UPDATE d.person SET name = 'cy'")
	stopsScript(t, m, relay(t, "sql", renamed), "is gone")

	// A change that only looks like a cascade must still find its own row.
	path := logOf(t, m, "SET foreign_key_checks = 0", "UPDATE d.pair SET x = 5 WHERE y = 12")
	m.Exec(t, "DELETE FROM d.pair WHERE y = 12")
	stopsScript(t, m, relay(t, "sql", "--undo", path), "is gone")
}

func TestUndoAfterLaterChanges(t *testing.T) {
	m := server(t, harness.MySQL84)
	m.Exec(t, "CREATE DATABASE d")
	undoAfter := func(later string) harness.Result {
		m.Exec(t, "DROP TABLE IF EXISTS d.t",
			"CREATE TABLE d.t (id INT PRIMARY KEY, n INT UNSIGNED, s VARCHAR(9) CHARSET latin1, m DECIMAL(5,2), at DATETIME(3))",
			"INSERT INTO d.t VALUES (1, 1000, 'abcdef', 1.25, NULL)")
		path := logOf(t, m, "UPDATE d.t SET n = 0, s = '', m = 0")
		m.Exec(t, later)
		return pipe(t, m, relay(t, "sql", "--undo", path))
	}
	for later, want := range map[string]string{
		"UPDATE d.t SET at = '2024-02-29'": "1000 abcdef 1.25 2024-02-29 00:00:00.000",
		"ALTER TABLE d.t MODIFY n BIGINT, MODIFY s TEXT CHARSET latin1, MODIFY m DECIMAL(7,3)": "1000 abcdef 1.250",
	} {
		equal(t, later, undoAfter(later), harness.Result{})
		equal(t, later, m.Value(t, "SELECT CONCAT_WS(' ', n, s, m, at) FROM d.t"), want)
	}
	for alteration, why := range map[string]string{
		"MODIFY n INT":                             "column n of d.t",
		"MODIFY n INT UNSIGNED NOT NULL":           "column n of d.t",
		"MODIFY s VARCHAR(3) CHARSET latin1":       "column s of d.t",
		"CONVERT TO CHARSET utf8mb4":               "column s of d.t",
		"MODIFY m DECIMAL(5,1)":                    "column m of d.t",
		"MODIFY at DATETIME":                       "column at of d.t",
		"DROP PRIMARY KEY, ADD UNIQUE KEY (n, id)": "no longer unique",
	} {
		if result := undoAfter("ALTER TABLE d.t " + alteration); result.ExitCode == 0 || !strings.Contains(result.Stderr, why) {
			t.Errorf("%s: want a stop for %q, got %+v", alteration, why, result)
		}
	}
}
