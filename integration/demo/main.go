// Command demo starts a primary, the relay and two replicas on loopback, one
// of them filtered, and shows rows arriving. It removes everything afterwards.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/integration/harness"
)

const accounts = `[users.standby]
password = "standby-demo"

[users.analytics]
password = "analytics-demo"
filter = "shop"

[filters.shop]
wild_do_table = ["shop.%"]
ignore_table = ["shop.visits"]
`

var tables = []string{"shop.orders", "shop.visits", "hr.salaries"}

func main() { os.Exit(harness.Run(demo)) }

func demo(t harness.T) {
	step("Starting a MySQL 8.4 primary")
	primary := harness.StartMySQL(t, harness.MySQL84)
	fmt.Println("   listening on", primary.Addr())

	step("Starting the relay, with one plain user and one filtered")
	relay := harness.NewRelay(t, harness.RelayConfig{Upstream: primary.Addr(), Tables: accounts})
	relay.Endpoint = relay.As("standby", "standby-demo")
	relay.Start(t)
	fmt.Println("   listening on", relay.Addr())
	fmt.Println("   " + strings.ReplaceAll(strings.TrimSpace(accounts), "\n", "\n   "))
	relay.WaitStored(t, primary)

	step("Pointing two replicas at the relay")
	standby, analytics := harness.StartMySQL(t, harness.MySQL84), harness.StartMySQL(t, harness.MySQL84)
	standby.Follow(t, relay.Endpoint, harness.ByPosition)
	analytics.Follow(t, relay.As("analytics", "analytics-demo"), harness.ByGTID)
	fmt.Println("   standby follows by position, analytics by GTID")

	step("Writing on the primary")
	write(t, primary,
		"CREATE DATABASE shop",
		"CREATE DATABASE hr",
		"CREATE TABLE shop.orders (id INT PRIMARY KEY, item VARCHAR(20))",
		"CREATE TABLE shop.visits (id INT PRIMARY KEY, page VARCHAR(20))",
		"CREATE TABLE hr.salaries (id INT PRIMARY KEY, amount INT)",
		"INSERT INTO shop.orders VALUES (1, 'socks'), (2, 'kettle')",
		"INSERT INTO shop.visits VALUES (1, '/home')",
		"INSERT INTO hr.salaries VALUES (1, 5200)")
	standby.WaitApplied(t, primary)
	analytics.WaitApplied(t, primary)
	show(t, "standby", standby)
	show(t, "analytics", analytics)
	harness.EqualTables(t, primary, standby)
	if got := analytics.Contents(t); len(got) != 1 || len(got[harness.TableName{Database: "shop", Table: "orders"}]) != 2 {
		t.Fatalf("analytics should have the two orders and nothing else, but has %v", got)
	}

	step("Stopping the standby, writing once more, and killing the primary")
	standby.StopReplica(t)
	write(t, primary, "INSERT INTO shop.orders VALUES (3, 'lamp')")
	harness.EqualFiles(t, primary, relay)
	end, want := primary.LogStatus(t), primary.Contents(t)
	fmt.Printf("   the relay's files equal the primary's byte for byte, up to %v\n", end.Position)
	primary.Kill()

	step("The standby gets the last order from the relay alone")
	standby.StartReplica(t)
	standby.WaitPosition(t, end.Position)
	show(t, "standby", standby)
	harness.Check(t, want.Diff(standby.Contents(t)))

	step("Done; cleaning up")
}

func step(title string) { fmt.Printf("\n== %s\n", title) }

func write(t harness.T, primary *harness.MySQL, statements ...string) {
	for _, statement := range statements {
		fmt.Println("   mysql>", statement)
		primary.Exec(t, statement)
	}
}

func show(t harness.T, name string, replica *harness.MySQL) {
	fmt.Printf("\n   %s has:\n", name)
	for _, table := range tables {
		result, err := replica.TryQuery("SELECT * FROM " + table)
		if code := harness.ErrorCode(err); code == mysql.ER_BAD_DB_ERROR || code == mysql.ER_NO_SUCH_TABLE {
			fmt.Printf("     %-12s (filtered out)\n", table)
			continue
		}
		harness.Check(t, err)
		fmt.Printf("     %-12s %v\n", table, result.Rows)
	}
}
