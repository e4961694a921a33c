package query

import (
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/server/result"
)

// Diagnostics is what went wrong in one statement.
type Diagnostics struct{ Error, Warning *mysql.MyError }

// The variables that count the Diagnostics of the statement before.
const (
	errorCount   = "error_count"
	warningCount = "warning_count"
)

// BeginStatement clears the diagnostics, as every statement but ShowDiagnostics does.
func (s *Session) BeginStatement() { s.before, s.Diagnostics = s.Diagnostics, Diagnostics{} }

// rows lists the errors and, unless the variable is errorCount, the warnings.
func (d Diagnostics) rows(variable string) (rows []result.Row) {
	add := func(level string, e *mysql.MyError) {
		if e != nil {
			rows = append(rows, result.Row{result.String(level), result.Unsigned(e.Code), result.String(e.Message)})
		}
	}
	if variable != errorCount {
		add("Warning", d.Warning)
	}
	add("Error", d.Error)
	return rows
}

var diagnosticColumns = []result.Column{{Name: "Level", Type: result.Text}, {Name: "Code", Type: result.Uint32}, {Name: "Message", Type: result.Text}}

// Show answers the statement.
func (d Diagnostics) Show(show ShowDiagnostics) *result.Set {
	variable := warningCount
	if show.ErrorsOnly {
		variable = errorCount
	}
	rows := d.rows(variable)
	if show.CountOnly {
		return result.Table([]result.Column{{Name: "@@session." + variable, Type: result.Uint}}, result.Row{result.Unsigned(len(rows))})
	}
	rows = rows[min(show.Skip, uint64(len(rows))):]
	return result.Table(diagnosticColumns, rows[:min(show.Limit, uint64(len(rows)))]...)
}
