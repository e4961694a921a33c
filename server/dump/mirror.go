package dump

import (
	"encoding/json"

	"github.com/mysql-relay/relay/internal/binlog"
)

// introduce tells another relay whose file the dump starts in, which neither
// the file nor this relay's variables say once the primary has changed. It is
// an artificial Ignorable event that holds the generation as JSON.
func (st *stream) introduce() error {
	g := st.reader.Generation()
	g.Inherited = g.Inherited.Union(st.Log.Unlogged())
	body, err := json.Marshal(g)
	if err != nil {
		return err
	}
	header := binlog.Header{Kind: binlog.KindIgnorable, ServerID: st.ServerID, Flags: binlog.FlagArtificial | binlog.FlagIgnorable}
	return st.send(st.format.AppendEvent(nil, header, body))
}
