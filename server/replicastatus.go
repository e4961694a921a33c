package server

import (
	"net"
	"strings"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/status"
	"github.com/mysql-relay/relay/server/result"
)

var legacyWords = strings.NewReplacer("Replica_", "Slave_", "Source", "Master", "Get_Source", "Get_master")

// showReplicaStatus describes the relay as the replica that it is. It applies
// nothing, so what is stored counts as executed, and the applier is running
// whenever the receiver is.
func (s *Server) showReplicaStatus(legacy bool) *result.Set {
	up := s.upstream.Report()
	end, executed := s.log.End()
	host, port, _ := net.SplitHostPort(up.Address)
	var space binlog.Offset
	for _, file := range s.log.Files() {
		space += file.Size
	}
	state, receiver, applier, applierState := "", "No", "No", ""
	switch up.State {
	case status.Following:
		state, receiver = "Waiting for source to send event", "Yes"
	case status.Connecting:
		state, receiver = "Connecting to source", "Connecting"
	case status.Stopped:
	}
	if up.State != status.Stopped {
		applier, applierState = "Yes", "Replica has read all relay log; waiting for more updates"
	}
	var behind result.Value
	if up.LagSeconds != nil {
		behind = result.Unsigned(*up.LagSeconds)
	}
	errorAt := ""
	if up.Error != "" {
		errorAt = up.ErrorAt.Format("060102 15:04:05")
	}

	var columns []result.Column
	var row result.Row
	add := func(name string, typ result.Type, value result.Value) {
		if legacy {
			name = legacyWords.Replace(name)
		}
		columns, row = append(columns, result.Column{Name: name, Type: typ, Nullable: value.IsNull()}), append(row, value)
	}
	text := func(name, value string) { add(name, result.Text, result.String(value)) }
	small := func(name string, value uint32) { add(name, result.Uint32, result.Unsigned(value)) }
	large := func(name string, value binlog.Offset) { add(name, result.Uint, result.Unsigned(value)) }
	blank := func(names ...string) {
		for _, name := range names {
			text(name, "")
		}
	}

	text("Replica_IO_State", state)
	text("Source_Host", host)
	text("Source_User", up.User)
	add("Source_Port", result.Uint32, result.String(port))
	small("Connect_Retry", 2)
	text("Source_Log_File", end.File)
	large("Read_Source_Log_Pos", end.Offset)
	text("Relay_Log_File", end.File)
	large("Relay_Log_Pos", end.Offset)
	text("Relay_Source_Log_File", end.File)
	text("Replica_IO_Running", receiver)
	text("Replica_SQL_Running", applier)
	blank("Replicate_Do_DB", "Replicate_Ignore_DB", "Replicate_Do_Table", "Replicate_Ignore_Table", "Replicate_Wild_Do_Table", "Replicate_Wild_Ignore_Table")
	small("Last_Errno", 0)
	blank("Last_Error")
	small("Skip_Counter", 0)
	large("Exec_Source_Log_Pos", end.Offset)
	large("Relay_Log_Space", space)
	text("Until_Condition", "None")
	blank("Until_Log_File")
	large("Until_Log_Pos", 0)
	text("Source_SSL_Allowed", yesNo(up.TLS != string(conf.TLSDisabled)))
	blank("Source_SSL_CA_File", "Source_SSL_CA_Path", "Source_SSL_Cert", "Source_SSL_Cipher", "Source_SSL_Key")
	add("Seconds_Behind_Source", result.Uint, behind)
	text("Source_SSL_Verify_Server_Cert", yesNo(up.TLS == string(conf.TLSVerifyIdentity)))
	small("Last_IO_Errno", uint32(up.ErrorCode))
	text("Last_IO_Error", up.Error)
	small("Last_SQL_Errno", 0)
	blank("Last_SQL_Error", "Replicate_Ignore_Server_Ids")
	small("Source_Server_Id", uint32(up.ServerID))
	text("Source_UUID", up.UUID)
	blank("Source_Info_File")
	small("SQL_Delay", 0)
	add("SQL_Remaining_Delay", result.Uint32, result.Value{})
	text("Replica_SQL_Running_State", applierState)
	large("Source_Retry_Count", 0) // no limit
	blank("Source_Bind")
	text("Last_IO_Error_Timestamp", errorAt)
	blank("Last_SQL_Error_Timestamp", "Source_SSL_Crl", "Source_SSL_Crlpath")
	text("Retrieved_Gtid_Set", executed.Subtract(s.log.Purged()).Lines())
	text("Executed_Gtid_Set", executed.Lines())
	add("Auto_Position", result.Uint32, result.Bool(s.upstream.Variables()["gtid_mode"] == "ON")) // it can change source without coordinates
	blank("Replicate_Rewrite_DB", "Channel_Name", "Source_TLS_Version")
	if binlog.VersionAtLeast(s.version(), 8, 0, 0) {
		blank("Source_public_key_path")
		small("Get_Source_public_key", 1)
		blank("Network_Namespace")
	}
	return result.Table(columns, row)
}

func yesNo(yes bool) string {
	if yes {
		return "Yes"
	}
	return "No"
}
