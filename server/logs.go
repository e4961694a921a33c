package server

import (
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/server/result"
)

func (s *Server) showLogs() *result.Set {
	columns := []result.Column{{Name: "Log_name", Type: result.Text}, {Name: "File_size", Type: result.Uint}}
	if binlog.VersionAtLeast(s.version(), 8, 0, 14) {
		columns = append(columns, result.Column{Name: "Encrypted", Type: result.Text})
	}
	var rows []result.Row
	for _, file := range s.log.Files() {
		rows = append(rows, result.Row{result.String(file.Name), result.Unsigned(file.Size), result.String("No")}[:len(columns)])
	}
	return result.Table(columns, rows...)
}

var logStatusColumns = []result.Column{
	{Name: "File", Type: result.Text}, {Name: "Position", Type: result.Uint}, {Name: "Binlog_Do_DB", Type: result.Text},
	{Name: "Binlog_Ignore_DB", Type: result.Text}, {Name: "Executed_Gtid_Set", Type: result.Text},
}

// showLogStatus has no row while nothing is stored, like a server without a binary log.
func (s *Server) showLogStatus() *result.Set {
	end, executed := s.log.End()
	if end.File == "" {
		return result.Table(logStatusColumns)
	}
	none := result.String("")
	return result.Table(logStatusColumns, result.Row{result.String(end.File), result.Unsigned(end.Offset), none, none, result.String(executed.Lines())})
}
