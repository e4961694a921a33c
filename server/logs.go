package server

import (
	"context"
	"math"
	"path"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/relaylog"
	"github.com/mysql-relay/relay/server/dump"
	"github.com/mysql-relay/relay/server/events"
	"github.com/mysql-relay/relay/server/query"
	"github.com/mysql-relay/relay/server/result"
)

func (s *Server) showLogs() *result.Set {
	columns := []result.Column{{Name: "Log_name", Type: result.Text}, {Name: "File_size", Type: result.Uint}}
	if binlog.VersionAtLeast(s.version(), 8, 0, 14) {
		columns = append(columns, result.Column{Name: "Encrypted", Type: result.Text})
	}
	var rows []result.Row
	files, names := s.log.Listing()
	for i, file := range files {
		rows = append(rows, result.Row{result.String(names[i]), result.Unsigned(file.Size), result.String("No")}[:len(columns)])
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

func (s *session) showEvents(ctx context.Context, show query.ShowEvents) (*result.Set, error) {
	f, err := s.server.filters.Of(s.account.name)
	if err != nil {
		return nil, err
	}
	_, wanted := path.Split(show.File) // MySQL takes a name with its folder too
	file, name, found := s.server.log.Find(wanted)
	switch {
	case show.File != "" && (!found || wanted == ""):
		return nil, events.Failure("Could not find target log")
	case !found:
		return result.Table(events.Columns), nil
	}
	listing := events.Listing{
		Open: func() (*relaylog.Reader, error) { return s.server.log.OpenFile(file) },
		Name: name, From: binlog.Offset(min(show.From, math.MaxInt64)), Skip: show.Skip, Limit: show.Limit,
		Filter: f, History: dump.History(s.server.log, file), Logger: s.server.logger,
	}
	return &result.Set{Columns: events.Columns, Stream: func(rows *result.RowWriter) error { return listing.Write(ctx, rows) }}, nil
}
