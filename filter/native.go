package filter

import "github.com/mysql-relay/relay/filter/statement"

// grantTables are what an account statement writes, in the order in which a
// replica opens them.
var grantTables = func() (tables []statement.Name) {
	for _, table := range []string{
		"user", "db", "tables_priv", "columns_priv", "procs_priv", "proxies_priv",
		"role_edges", "default_roles", "global_grants", "password_history",
	} {
		tables = append(tables, statement.Name{Database: "mysql", Object: table, Qualified: true})
	}
	return tables
}()

// nativeTable is a MySQL replica's verdict on a row event.
func (n *names) nativeTable(database, table string) verdict {
	if v := n.byDatabaseRules(database); !v.keep {
		return v
	}
	if v, hit := n.tableHit(database, table); hit {
		return v
	}
	return n.withoutHit()
}

// nativeStatement is a MySQL replica's verdict on a statement whose event has
// the given default database.
func (n *names) nativeStatement(s *statement.Statement, database string) (verdict, *obstacle) {
	database = n.rename(database)
	if v := n.byDatabaseRules(database); !v.keep || !n.hasTableRules() {
		return v, nil
	}
	switch s.Kind {
	case statement.Unknown:
		return verdict{}, unclassified(s)
	case statement.Database:
		return n.nativeDatabase(database), nil
	case statement.Account:
		if len(s.Writes) > 0 && s.Writes[0].Object != "" {
			if v := n.firstHit(s.Writes); !v.keep {
				return v, nil
			}
		}
		return n.firstHit(grantTables), nil
	case statement.DropTrigger:
		// A replica looks the table up. Where all of a database is excluded
		// it does not matter which, and elsewhere an unknown trigger is no error.
		return n.anyTableOf(n.nativeDatabaseOf(s.Writes[0])), nil
	case statement.Change, statement.Definition:
		if s.Uncertain {
			return n.nativeUncertain(s)
		}
		if !s.DropsTemporary {
			return n.firstHit(s.Writes), nil
		}
	}
	return verdict{keep: true}, nil
}

// nativeDatabaseOf renames the default database only: a replica never edits text.
func (n *names) nativeDatabaseOf(name statement.Name) string {
	if name.Qualified {
		return name.Database
	}
	return n.rename(name.Database)
}

// firstHit lets the first table that any rule matches decide for all.
func (n *names) firstHit(tables []statement.Name) verdict {
	for _, table := range tables {
		if v, hit := n.tableHit(n.nativeDatabaseOf(table), table.Object); hit {
			return v
		}
	}
	return n.withoutHit()
}

// nativeUncertain judges an UPDATE whose targets only the schema could tell.
// That is possible as long as every candidate leads to the same verdict.
func (n *names) nativeUncertain(s *statement.Statement) (verdict, *obstacle) {
	candidates := allWrites(s)
	if len(candidates) == 0 {
		return verdict{}, unclassified(s)
	}
	v := n.firstHit(candidates[:1])
	for i := range candidates {
		if n.firstHit(candidates[i:i+1]).keep != v.keep {
			return verdict{}, passable("%s assigns to columns without naming their table, and the rules differ on %s and %s",
				s.Verb, candidates[0], candidates[i])
		}
	}
	return v, nil
}

// nativeDatabase judges database DDL, which wild rules reach only in the
// absence of database rules.
func (n *names) nativeDatabase(database string) verdict {
	if n.hasDatabaseRules() {
		return verdict{keep: true}
	}
	if rule, found := n.wildDoTable.find(n.fold(database + ".")); found {
		return verdict{true, rule}
	}
	rule, found := n.wildIgnoreTable.find(n.fold(database + "."))
	return verdict{!found && n.wildDoTable.empty(), rule}
}
