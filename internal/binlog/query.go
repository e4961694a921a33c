package binlog

import "encoding/binary"

// Query is the body of a Query or Execute_load_query event. Its slices point
// into the event.
type Query struct {
	// Fixed is the post-header: thread id (4), seconds taken (4), length of
	// Database (1), error code (2), length of Status (2), and for LOAD DATA 13 more.
	Fixed    []byte
	Status   []byte // status variables
	Database []byte
	Text     []byte
}

// ParseQuery reads a Query or Execute_load_query event.
func (f *Format) ParseQuery(e Event) (q Query, err error) {
	err = f.ReadQuery(e, &q)
	return q, err
}

// ReadQuery is ParseQuery for hot loops, where copying a Query costs more than reading it.
func (f *Format) ReadQuery(e Event, q *Query) error {
	body, status := f.Body(e), 13
	if e.Kind() == KindExecuteLoadQuery {
		status += 13
	}
	if len(body) < status {
		return malformed(e.Kind())
	}
	database := status + int(binary.LittleEndian.Uint16(body[11:]))
	text := database + int(body[8]) + 1
	if len(body) < text {
		return malformed(e.Kind())
	}
	q.Fixed, q.Status, q.Database, q.Text = body[:status], body[status:database], body[database:text-1], body[text:]
	return nil
}

// The server writes transaction control itself, always in these spellings.

// Begins reports whether the query is BEGIN or XA START.
func (q *Query) Begins() bool {
	return string(q.Text) == "BEGIN" || len(q.Text) >= len("XA START") && string(q.Text[:len("XA START")]) == "XA START"
}

// Ends reports whether the query is COMMIT or ROLLBACK.
func (q *Query) Ends() bool { return string(q.Text) == "COMMIT" || string(q.Text) == "ROLLBACK" }
