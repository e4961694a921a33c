package harness

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

// The replication account. Every server has it, and so by default every relay.
const (
	ReplUser     = "repl"
	ReplPassword = "repl-s3cret"
)

// Null is how a row shows SQL NULL.
const Null = "NULL"

// Endpoint is an account at a port that speaks the MySQL protocol: a server, a relay or a proxy.
type Endpoint struct {
	Port           int
	User, Password string
	TLS            bool        // without checking the certificate
	Compression    Compression // for Dial and Dump
}

// Addr returns host:port.
func (e Endpoint) Addr() string { return loopback(e.Port) }

// As returns the same port with another account.
func (e Endpoint) As(user, password string) Endpoint {
	e.User, e.Password = user, password
	return e
}

// WithTLS returns the same account over TLS.
func (e Endpoint) WithTLS() Endpoint {
	e.TLS = true
	return e
}

// WithCompression returns the same account with a compressed protocol.
func (e Endpoint) WithCompression(c Compression) Endpoint {
	e.Compression = c
	return e
}

// Dial logs in. The caller closes the connection.
func (e Endpoint) Dial() (*client.Conn, error) {
	return client.ConnectWithTimeout(e.Addr(), e.User, e.Password, "", Patience, func(c *client.Conn) error {
		c.ReadTimeout = 4 * Patience // a statement may write gigabytes
		if e.TLS {
			c.SetTLSConfig(&tls.Config{InsecureSkipVerify: true}) // test servers sign their own certificates
		}
		if e.Compression != 0 {
			if err := c.SetCapability(uint32(e.Compression)); err != nil {
				return err
			}
		}
		return c.SetCollation("utf8mb4_general_ci") // known to every version
	})
}

// Session is one connection, for statements that share state.
type Session struct{ *client.Conn }

// Connect opens a session that lasts until t ends.
func (e Endpoint) Connect(t T) Session {
	t.Helper()
	conn, err := e.Dial()
	Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return Session{conn}
}

// Exec runs statements in order.
func (s Session) Exec(t T, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		s.Query(t, statement)
	}
}

// Query returns the result of one statement.
func (s Session) Query(t T, query string) Table {
	t.Helper()
	table, err := s.TryQuery(query)
	Check(t, err)
	return table
}

// TryQuery is Query for a statement that may fail.
func (s Session) TryQuery(query string) (Table, error) {
	result, err := s.Execute(query)
	if err != nil {
		return Table{}, fmt.Errorf("%.200s: %w", query, err)
	}
	defer result.Close()
	var table Table
	if !result.HasResultset() {
		return table, nil
	}
	for _, field := range result.Fields {
		table.Columns = append(table.Columns, string(field.Name))
	}
	for _, data := range result.RowDatas {
		var row []string
		for len(data) > 0 {
			value, null, size, err := mysql.LengthEncodedString(data)
			if err != nil {
				return Table{}, fmt.Errorf("%.200s: %w", query, err)
			}
			if null {
				value = []byte(Null)
			}
			row, data = append(row, string(value)), data[size:]
		}
		table.Rows = append(table.Rows, row)
	}
	return table, nil
}

// Table is a result set as the server's text.
type Table struct {
	Columns []string
	Rows    [][]string
}

// Record returns row i by column name.
func (r Table) Record(i int) map[string]string {
	record := make(map[string]string, len(r.Columns))
	for column, name := range r.Columns {
		record[name] = r.Rows[i][column]
	}
	return record
}

// Column returns column i of every row.
func (r Table) Column(i int) []string {
	values := make([]string, len(r.Rows))
	for row := range r.Rows {
		values[row] = r.Rows[row][i]
	}
	return values
}

// TryQuery runs statements on one new connection and returns the last result, or the first error.
func (e Endpoint) TryQuery(statements ...string) (table Table, err error) {
	conn, err := e.Dial()
	if err != nil {
		return Table{}, fmt.Errorf("connect to %s: %w", e.Addr(), err)
	}
	defer func() {
		if conn.Quit() != nil {
			_ = conn.Close()
		}
	}()
	for _, statement := range statements {
		if table, err = (Session{conn}).TryQuery(statement); err != nil {
			return Table{}, err
		}
	}
	return table, nil
}

// Query runs statements on one new connection and returns the last result.
func (e Endpoint) Query(t T, statements ...string) Table {
	t.Helper()
	table, err := e.TryQuery(statements...)
	Check(t, err)
	return table
}

// Exec runs statements on one new connection.
func (e Endpoint) Exec(t T, statements ...string) {
	t.Helper()
	e.Query(t, statements...)
}

// Value returns the first value of a query's first row.
func (e Endpoint) Value(t T, query string) string {
	t.Helper()
	table := e.Query(t, query)
	if len(table.Rows) == 0 {
		t.Fatalf("%s: no rows", query)
	}
	return table.Rows[0][0]
}

// ErrorCode returns the MySQL error number in err, or 0.
func ErrorCode(err error) int {
	if e, ok := errors.AsType[*mysql.MyError](err); ok {
		return int(e.Code)
	}
	return 0
}

// Position is a place in a binary log.
type Position struct {
	File   string
	Offset int64
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Offset) }

// Before orders two positions of one log.
func (p Position) Before(q Position) bool {
	return cmp.Or(cmp.Compare(p.File, q.File), cmp.Compare(p.Offset, q.Offset)) < 0
}

// LogStatus is the end of a log.
type LogStatus struct {
	Position
	GTIDs string // on one line
}

func (s LogStatus) String() string { return fmt.Sprintf("%v (%s)", s.Position, s.GTIDs) }

// At returns an error unless the log ends exactly at want.
func (e Endpoint) At(want LogStatus) error {
	got, err := e.TryLogStatus()
	if err == nil && got != want {
		err = fmt.Errorf("the log at %s ends at %v, want %v", e.Addr(), got, want)
	}
	return err
}

// TryLogStatus runs SHOW BINARY LOG STATUS, or its older spelling.
func (e Endpoint) TryLogStatus() (LogStatus, error) {
	table, err := e.TryQuery("SHOW BINARY LOG STATUS")
	if ErrorCode(err) == mysql.ER_PARSE_ERROR {
		table, err = e.TryQuery("SHOW MASTER STATUS")
	}
	if err != nil {
		return LogStatus{}, err
	}
	if len(table.Rows) == 0 {
		return LogStatus{}, fmt.Errorf("%s has no binary log", e.Addr())
	}
	row := table.Record(0)
	offset, err := strconv.ParseInt(row["Position"], 10, 64)
	return LogStatus{Position{row["File"], offset}, strings.ReplaceAll(row["Executed_Gtid_Set"], "\n", "")}, err
}

// LogStatus returns the end of the log.
func (e Endpoint) LogStatus(t T) LogStatus {
	t.Helper()
	status, err := e.TryLogStatus()
	Check(t, err)
	return status
}

// BinaryLogs returns the names in SHOW BINARY LOGS.
func (e Endpoint) BinaryLogs(t T) []string {
	t.Helper()
	return e.Query(t, "SHOW BINARY LOGS").Column(0)
}

// Client prepares a client program of series v, such as mysql or mysqlbinlog, to log in here.
func (e Endpoint) Client(t T, v Version, program string, args ...string) *exec.Cmd {
	t.Helper()
	login := []string{"--no-defaults", "--host=" + Host, "--port=" + strconv.Itoa(e.Port), "--user=" + e.User}
	switch {
	case e.TLS:
		login = append(login, "--ssl-mode=REQUIRED")
	case v == MySQL57:
		login = append(login, "--ssl-mode=DISABLED")
	default:
		login = append(login, "--ssl-mode=DISABLED", "--get-server-public-key")
	}
	cmd := exec.Command(v.Program(t, program), append(login, args...)...)
	cmd.Env = append(os.Environ(), "MYSQL_PWD="+e.Password)
	return cmd
}
