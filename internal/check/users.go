package check

import (
	"context"
	"maps"
	"slices"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/catalog"
	"github.com/mysql-relay/relay/server/proxy"
	"github.com/mysql-relay/relay/upstream"
)

// filters checks that rows and masks can be enforced on what the primary logs.
func (c *checker) filters(s *source) {
	for _, name := range slices.Sorted(maps.Keys(c.cfg.Filters)) {
		f, err := c.cfg.Filter(name, upstream.FoldsCase(s.Variables))
		if err != nil {
			c.fail("filters.%s, on a primary that ignores the case of names: %v", name, err)
			continue
		}
		rules := c.cfg.Filters[name].Rules
		if len(rules.Rows)+len(rules.Masks) == 0 {
			continue
		}
		for _, need := range [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_metadata", "FULL"}} {
			switch has := s.Variables[need[0]]; has {
			case need[1]:
			case "":
				c.fail("filters.%s has rows or masks, which need %s\n%s is too old for that; it takes MySQL 8.0.", name, need[0], s.address)
			default:
				c.fail("filters.%s has rows or masks, and %s has %s = %s\nSET PERSIST %[3]s = %[5]s;", name, s.address, need[0], has, need[1])
			}
		}
		c.shapes(s, f)
	}
}

// shapes binds the rules to the tables that the relay's account can see, which may be none.
func (c *checker) shapes(s *source, f *filter.Filter) {
	tables, _ := s.conn.Query("SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_schema <> 'performance_schema'")
	for _, t := range tables {
		if !f.KeepsTable(t[0], t[1]) || !f.MayRestrict(t[0], t[1]) {
			continue
		}
		table, err := catalog.Describe(s.conn, t[0], t[1])
		var shape *filter.Shape
		if err == nil {
			shape, err = f.Shape(&table.Table)
		}
		if err == nil {
			err = table.CheckDerived(shape.Masks, shape.Omits)
		}
		if err != nil {
			c.fail("filters.%s cannot be enforced on %s.%s: %v", f.Name(), t[0], t[1], err)
		} else {
			c.ok("filters.%s fits %s.%s", f.Name(), t[0], t[1])
		}
	}
	for _, rule := range f.Unmatched(tables) {
		c.warn("filters.%s: the relay's account sees no table that matches %s\nCheck the name: a misspelt rule hides nothing. To have it tried, give the account SELECT on that table.", f.Name(), rule)
	}
}

func (c *checker) proxies(ctx context.Context, s *source) {
	for _, name := range slices.Sorted(maps.Keys(c.cfg.Users)) {
		user := c.cfg.Users[name]
		if user.Proxy == nil {
			continue
		}
		conn, err := upstream.Connect(ctx, &c.cfg.Upstream, s.address, *user.Proxy)
		if err != nil {
			c.fail("users.%s.proxy: %v", name, err)
			continue
		}
		if f, unfit := c.cfg.Filter(user.Filter, upstream.FoldsCase(s.Variables)); unfit == nil {
			err = (&proxy.Guard{Filter: f}).Check(conn.Query)
		}
		if conn.Quit(); err != nil {
			c.fail("users.%s has both filter and proxy, and its statements will be refused\n%v", name, err)
		} else {
			c.ok("users.%s.proxy can log in as %s", name, user.Proxy.User)
		}
	}
}
