package proxy

import (
	"testing"

	"github.com/mysql-relay/relay/filter"
)

func testFilter(t testing.TB) *filter.Filter {
	t.Helper()
	f, err := filter.New("f", filter.Rules{
		IgnoreDB: []string{"hr"}, IgnoreTable: []string{"crm.secrets"}, WildIgnoreTable: []string{"log%.old%"},
		Rows: []filter.RowRule{{Table: "tenants.%", Where: "id = 7"}},
	}, nil, false)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

var grantLines = map[string]bool{ // whether each stays within the filter
	"GRANT USAGE ON *.* TO 'a'@'%'":                                 true,
	"GRANT RELOAD, REPLICATION CLIENT ON *.* TO `a`@`%`":            true,
	"GRANT ALL PRIVILEGES ON `my\\_shop`.* TO `a`@`%`":              true,
	"GRANT SELECT (`on`, `to`), INSERT ON `crm`.`x` TO `a`@`%`":     true,
	"REVOKE SELECT ON `hr`.* FROM `a`@`%`":                          true,
	"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO `a`@`%`": false,
	"GRANT SELECT ON `hr`.* TO `a`@`%`":                             false,
	"GRANT SELECT ON `crm`.* TO `a`@`%`":                            false,
	"GRANT SELECT ON `logs`.* TO `a`@`%`":                           false,
	"GRANT SELECT ON `tenants`.`t` TO `a`@`%`":                      false,
	"GRANT SELECT ON `h%`.* TO `a`@`%`":                             false,
	"GRANT SELECT ON `mysq_`.* TO `a`@`%`":                          false,
	"GRANT PROXY ON ``@`` TO `a`@`%`":                               false,
	"something new":                                                 false,
}

func TestGrantsAgainstAFilter(t *testing.T) {
	f := testFilter(t)
	for line, within := range grantLines {
		g, roles := parseGrant(line)
		if reason := g.pastFilter(f); roles != "" || (reason == "") != within {
			t.Errorf("%s: got reason %q, roles %q", line, reason, roles)
		}
	}
	if _, roles := parseGrant("GRANT `on`@`%`,`r`@`h` TO `a`@`%` WITH ADMIN OPTION"); roles != " `on`@`%`,`r`@`h` " {
		t.Errorf("got roles %q", roles)
	}
}

func FuzzGrant(f *testing.F) {
	for line := range grantLines {
		f.Add(line)
	}
	rules := testFilter(f)
	f.Fuzz(func(_ *testing.T, line string) {
		g, _ := parseGrant(line)
		g.pastFilter(rules)
	})
}
