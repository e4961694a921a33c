package binlog

import "strconv"

// Kind is an event's type code.
type Kind uint8

// The kinds that MySQL 5.5 to 9.6 write or send.
const (
	KindQuery             Kind = 2
	KindStop              Kind = 3
	KindRotate            Kind = 4
	KindIntvar            Kind = 5
	KindAppendBlock       Kind = 9
	KindDeleteFile        Kind = 11
	KindRand              Kind = 13
	KindUserVar           Kind = 14
	KindFormatDescription Kind = 15
	KindXid               Kind = 16
	KindBeginLoadQuery    Kind = 17
	KindExecuteLoadQuery  Kind = 18
	KindTableMap          Kind = 19
	KindWriteRowsV1       Kind = 23
	KindUpdateRowsV1      Kind = 24
	KindDeleteRowsV1      Kind = 25
	KindIncident          Kind = 26
	KindHeartbeat         Kind = 27
	KindIgnorable         Kind = 28
	KindRowsQuery         Kind = 29
	KindWriteRows         Kind = 30
	KindUpdateRows        Kind = 31
	KindDeleteRows        Kind = 32
	KindGTID              Kind = 33
	KindAnonymousGTID     Kind = 34
	KindPreviousGTIDs     Kind = 35
	KindContext           Kind = 36
	KindViewChange        Kind = 37
	KindXAPrepare         Kind = 38
	KindPartialUpdateRows Kind = 39
	KindPayload           Kind = 40
	KindHeartbeatV2       Kind = 41
	KindTaggedGTID        Kind = 42
)

var kindNames = [256]string{
	KindQuery: "Query", KindStop: "Stop", KindRotate: "Rotate", KindIntvar: "Intvar",
	KindAppendBlock: "Append_block", KindDeleteFile: "Delete_file", KindRand: "RAND",
	KindUserVar: "User var", KindFormatDescription: "Format_desc", KindXid: "Xid",
	KindBeginLoadQuery: "Begin_load_query", KindExecuteLoadQuery: "Execute_load_query",
	KindTableMap: "Table_map", KindWriteRowsV1: "Write_rows_v1", KindUpdateRowsV1: "Update_rows_v1",
	KindDeleteRowsV1: "Delete_rows_v1", KindIncident: "Incident", KindHeartbeat: "Heartbeat",
	KindIgnorable: "Ignorable", KindRowsQuery: "Rows_query", KindWriteRows: "Write_rows",
	KindUpdateRows: "Update_rows", KindDeleteRows: "Delete_rows", KindGTID: "Gtid",
	KindAnonymousGTID: "Anonymous_Gtid", KindPreviousGTIDs: "Previous_gtids",
	KindContext: "Transaction_context", KindViewChange: "View_change", KindXAPrepare: "XA_prepare",
	KindPartialUpdateRows: "Update_rows_partial", KindPayload: "Transaction_payload",
	KindHeartbeatV2: "Heartbeat_v2", KindTaggedGTID: "Gtid_tagged_log_event",
}

// String is the name that SHOW BINLOG EVENTS gives the kind.
func (k Kind) String() string {
	if name := kindNames[k]; name != "" {
		return name
	}
	return "Unknown(" + strconv.Itoa(int(k)) + ")"
}

// IsKnown reports whether the kind is one of those above.
func (k Kind) IsKnown() bool { return kindNames[k] != "" }

// IsGTID reports whether the kind opens a transaction, anonymous or not.
func (k Kind) IsGTID() bool { return k == KindGTID || k == KindAnonymousGTID || k == KindTaggedGTID }

// IsRows reports whether the kind carries row images.
func (k Kind) IsRows() bool {
	return KindWriteRowsV1 <= k && k <= KindDeleteRowsV1 || KindWriteRows <= k && k <= KindDeleteRows || k == KindPartialUpdateRows
}

// IsHeartbeat reports whether the kind is either form of heartbeat.
func (k Kind) IsHeartbeat() bool { return k == KindHeartbeat || k == KindHeartbeatV2 }

// FramesFile reports whether the kind opens or closes a file, outside any transaction.
func (k Kind) FramesFile() bool {
	return k == KindFormatDescription || k == KindPreviousGTIDs || k == KindRotate || k == KindStop
}
