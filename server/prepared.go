package server

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/server/query"
	"github.com/mysql-relay/relay/server/result"
)

const (
	// ownStatementIDs starts the ids of statements that the relay runs itself.
	// The primary counts its own from 1, so they pass through unchanged.
	ownStatementIDs = 1 << 30

	// Each statement counts as its text and a kilobyte, which bounds their number too.
	maxPreparedSize  = 1 << 20
	preparedOverhead = 1 << 10
)

// preparedStatements are those of one session that the relay runs itself.
type preparedStatements struct {
	byID   map[uint32]*preparedStatement
	lastID uint32
	size   int
}

type preparedStatement struct {
	call       call
	parameters result.Parameters
}

func (p *preparedStatement) size() int { return len(p.call.text) + preparedOverhead }

func (s *session) prepare(ctx context.Context, packet []byte) (err error) {
	p := &preparedStatement{call: call{text: string(packet[1:]), binary: true}}
	if p.call.statement, err = query.Parse(p.call.text, s.dialect()); err != nil {
		return err
	}
	p.parameters.Count = p.call.statement.Parameters()
	forwards := s.belongsToPrimary(p.call.statement)
	switch statement := p.call.statement.(type) {
	case query.Prepare, query.ShowDiagnostics:
		return mysql.NewDefaultError(mysql.ER_UNSUPPORTED_PS)
	case query.Other:
		forwards = true
	case query.Evaluable:
		outcome, err := s.sql.Run(ctx, statement, make([]result.Value, p.parameters.Count))
		// A SET without parameters runs as text, so that both servers learn of it.
		own := outcome.Reads&(query.Own|query.Coordinate) == query.Own || outcome.Changes != query.Nothing && p.parameters.Count == 0
		forwards = errors.Is(err, query.ErrNeedsPrimary) || s.primary != nil && !own
	}
	if forwards {
		return s.forwardCall(ctx, mysql.COM_STMT_PREPARE, p.call)
	}
	id, err := s.prepared.add(p)
	if err != nil {
		return err
	}
	// The columns are left for each execution to describe, as MySQL does for SHOW.
	head := binary.LittleEndian.AppendUint32([]byte{mysql.OK_HEADER}, id)
	head = binary.LittleEndian.AppendUint16(append(head, 0, 0), uint16(p.parameters.Count))
	if err := s.conn.WritePacket(append(head, 0, 0, 0)); err != nil {
		return err
	}
	return s.reply().Columns(slices.Repeat([]result.Column{{Name: "?", Type: result.Text, Nullable: true}}, p.parameters.Count))
}

func (all *preparedStatements) add(p *preparedStatement) (id uint32, err error) {
	if all.size+p.size() > maxPreparedSize {
		return 0, result.Errorf(mysql.ER_MAX_PREPARED_STMT_COUNT_REACHED,
			"A connection's prepared statements may take %d KiB on the relay; close some", maxPreparedSize>>10)
	}
	if all.byID == nil {
		all.byID = map[uint32]*preparedStatement{}
	}
	all.lastID = (all.lastID + 1) % ownStatementIDs
	all.byID[ownStatementIDs+all.lastID] = p
	all.size += p.size()
	return ownStatementIDs + all.lastID, nil
}

// usePrepared answers the commands that begin with a statement's id.
func (s *session) usePrepared(ctx context.Context, packet []byte) error {
	const afterID, afterIterations = 5, 10
	if len(packet) < afterID {
		return errMalformed
	}
	id := binary.LittleEndian.Uint32(packet[1:])
	p := s.prepared.byID[id]
	switch command := packet[0]; {
	case id < ownStatementIDs && s.primary.isOpen():
		return s.forward(ctx, packet, false)
	case command == mysql.COM_STMT_CLOSE && p != nil:
		s.prepared.size -= p.size()
		delete(s.prepared.byID, id)
		return nil
	case command == mysql.COM_STMT_CLOSE:
		return nil // this and long data are never answered
	case command == mysql.COM_STMT_SEND_LONG_DATA:
		if p != nil {
			p.parameters.Spoiled = true
		}
		return nil
	case p == nil:
		return result.Errorf(mysql.ER_UNKNOWN_STMT_HANDLER, "Unknown prepared statement handler (%d)", id)
	case command == mysql.COM_STMT_RESET:
		p.parameters.Spoiled = false
		return s.reply().OK()
	case command == mysql.COM_STMT_FETCH:
		return result.Errorf(mysql.ER_STMT_HAS_NO_OPEN_CURSOR, "The statement (%d) has no open cursor.", id)
	case len(packet) < afterIterations:
		return errMalformed
	}
	c := p.call
	var err error
	if c.parameters, err = p.parameters.Decode(packet[afterIterations:]); err != nil {
		return err
	}
	return s.execute(ctx, c)
}
