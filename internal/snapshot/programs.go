package snapshot

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/mysql-relay/relay/internal/rows/literal"
)

const notShown = "the account may not see its definition"

// programKind is one kind of stored program: how to list those, and where SHOW
// CREATE puts the text. The sql_mode is always second, and the connection's
// collation two after the text.
type programKind struct {
	// columns are the database, the name, the kind and any table.
	columns, view, order string
	text                 int
}

var (
	routines = programKind{"ROUTINE_SCHEMA, ROUTINE_NAME, ROUTINE_TYPE, ''", "ROUTINES", "1, 2, 3", 2}
	triggers = programKind{"TRIGGER_SCHEMA, TRIGGER_NAME, 'TRIGGER', EVENT_OBJECT_TABLE", "TRIGGERS", "1, 4, ACTION_ORDER, 2", 2}
	events   = programKind{"EVENT_SCHEMA, EVENT_NAME, 'EVENT', ''", "EVENTS", "1, 2", 3}
)

// readPrograms returns what is defined by SQL text: functions first, since views may call them.
func (s *snapshot) readPrograms(views []objectName, excluded map[objectName]bool) (all []definition, err error) {
	if err := run(s.reader, "SET character_set_results = utf8mb4"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run(s.reader, "SET character_set_results = binary")) }()
	if all, err = s.appendPrograms(nil, routines); err != nil {
		return nil, err
	}
	order := viewOrder{snapshot: s, excluded: excluded, waiting: map[objectName]bool{}, defined: all}
	for _, name := range views {
		order.waiting[name] = true
	}
	for _, name := range views {
		if err := order.define(name); err != nil {
			return nil, err
		}
	}
	if all, err = s.appendPrograms(order.defined, triggers); err != nil {
		return nil, err
	}
	return s.appendPrograms(all, events)
}

// eventStatus finds whether an event is enabled. On a replica it must not be:
// what it does on the primary comes in the stream.
var eventStatus = regexp.MustCompile(`(?s)^(.*? ON COMPLETION (?:NOT )?PRESERVE) (?:ENABLE|DISABLE(?: ON \w+)?)`)

func (s *snapshot) appendPrograms(all []definition, kind programKind) ([]definition, error) {
	listed, err := s.list(kind.columns, kind.view, kind.order)
	if err != nil {
		return nil, err
	}
	for _, row := range listed {
		name, what, table := objectName{row[0], row[1]}, row[2], row[3]
		if table != "" && !s.filter.KeepsTable(name.database, table) || table == "" && !s.filter.KeepsDatabase(name.database) {
			continue
		}
		d := definition{name: strings.ToLower(what) + " " + name.quoted()}
		shown, err := s.showAndRelease(what, name, kind.text+3)
		switch {
		case isDenied(err) || err == nil && shown[kind.text] == "":
			d.whyLeftOut = notShown
		case err != nil:
			return nil, err
		default:
			text, sqlMode := shown[kind.text], shown[1]
			session := fmt.Sprintf("\nSET collation_connection = %s, sql_mode = %s", literal.String(shown[kind.text+2]), literal.String(sqlMode))
			if kind == events {
				text, session = eventStatus.ReplaceAllString(text, "$1 DISABLE"), session+", time_zone = "+literal.String(shown[2])
			}
			sql, err := s.inDatabase(parse(name.database, text, sqlMode), name.database)
			if err != nil {
				return nil, err
			}
			d.sql = session + ";" + sql + literal.Settings
		}
		all = append(all, d)
	}
	return all, nil
}

// viewOrder defines each view after those that it reads.
type viewOrder struct {
	*snapshot
	excluded, waiting map[objectName]bool
	defined           []definition
}

func (o *viewOrder) define(name objectName) error {
	if !o.waiting[name] {
		return nil
	}
	delete(o.waiting, name)
	d := definition{name: "view " + name.quoted(), whyLeftOut: notShown}
	shown, err := o.showAndRelease("VIEW", name, 4)
	if err == nil {
		d.sql, d.whyLeftOut, err = o.sqlOf(name, shown[1], shown[3])
	}
	if err != nil && !isDenied(err) {
		return err
	}
	o.excluded[name], o.defined = d.whyLeftOut != "", append(o.defined, d)
	return nil
}

func (o *viewOrder) sqlOf(name objectName, text, collation string) (sql, whyNot string, err error) {
	st := parse(name.database, text, "")
	read, err := st.Tables()
	if err != nil {
		return "", "", fmt.Errorf("the definition of %s cannot be read: %w", name.quoted(), err)
	}
	for _, table := range read {
		other := objectName{table.Database, table.Object}
		if err := o.define(other); err != nil {
			return "", "", err
		}
		if o.excluded[other] {
			return "", "it reads " + other.quoted() + ", which is not in the snapshot", nil
		}
	}
	sql, err = o.inDatabase(st, name.database)
	return "\nSET collation_connection = " + literal.String(collation) + ";" + sql + literal.Settings, "", err
}
