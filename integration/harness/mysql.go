package harness

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// WorkloadSQL uses every column type, statement kind and event kind of MySQL 8.4.
//
//go:embed testdata/workload.sql
var WorkloadSQL string

// HazardsSQL holds statements that stop a replica under MySQL's own filters.
//
//go:embed testdata/hazards.sql
var HazardsSQL string

// Options for StartMySQL.
const (
	NoGTIDs     = "--gtid-mode=OFF"
	NoChecksums = "--binlog-checksum=NONE"
)

// storageOptions keep a data folder small and spare it most syncs. A server
// still survives kill -9, since commits reach the operating system.
var storageOptions = []string{
	"--innodb-buffer-pool-size=32M",
	"--innodb-flush-method=nosync",
	"--innodb-flush-log-at-trx-commit=2",
	"--innodb-doublewrite=0",
	"--innodb-use-native-aio=0",
	"--innodb-read-io-threads=1",
	"--innodb-write-io-threads=1",
	"--innodb-purge-threads=1",
	"--loose-innodb-log-writer-threads=OFF",
	"--loose-innodb-log-file-size=16M",
	"--loose-innodb-redo-log-capacity=32M",
	"--performance-schema=OFF",
	"--character-set-server=utf8mb4",
}

var serverOptions = []string{
	"--bind-address=" + Host,
	"--socket=mysql.sock",
	"--loose-mysqlx=OFF",
	"--secure-file-priv=",
	"--max-allowed-packet=1G",
	"--log-bin=binlog",
	"--relay-log=relay-bin",
	"--log-slave-updates",
	"--sync-binlog=0",
	"--gtid-mode=ON",
	"--enforce-gtid-consistency=ON",
}

const accountsSQL = "CREATE USER " + ReplUser + " IDENTIFIED BY '" + ReplPassword + "';\n" +
	"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO " + ReplUser + ";\n"

// MySQL is a running mysqld. Its Endpoint is the root account.
type MySQL struct {
	Endpoint
	*Process
	Version Version
	DataDir string
	// Options follow the defaults on the command line at each Start.
	Options []string

	mode Mode // of the last Follow
}

// StartMySQL starts a fresh server with GTIDs, row events and an empty
// binlog.000001. Options are mysqld's own and override the defaults.
func StartMySQL(t T, v Version, options ...string) *MySQL {
	t.Helper()
	m := NewMySQL(t, v, options...)
	m.Start(t)
	return m
}

// NewMySQL is StartMySQL without the start, so that files can be put in DataDir first.
func NewMySQL(t T, v Version, options ...string) *MySQL {
	t.Helper()
	m := &MySQL{
		Endpoint: Endpoint{Port: FreePort(t), User: "root"},
		Version:  v,
		DataDir:  filepath.Join(t.TempDir(), "data"),
		Options:  options,
	}
	Check(t, os.CopyFS(m.DataDir, os.DirFS(v.template(t))))
	t.Cleanup(func() {
		if m.Process == nil {
			return
		}
		m.Kill()
		if t.Failed() {
			t.Logf("MySQL %s on port %d:\n%s", v, m.Port, m.complaints())
		}
	})
	return m
}

// complaints returns the last errors of the server's log.
func (m *MySQL) complaints() string {
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(m.Log())), func(line string) bool {
		return !strings.Contains(line, "[ERROR]")
	})
	return strings.Join(lines[max(0, len(lines)-8):], "")
}

func (v Version) mysqld(t T, dataDir string, options ...[]string) *exec.Cmd {
	t.Helper()
	args := []string{"--no-defaults", "--datadir=" + dataDir}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	// conda-forge's 5.7 does not know where its own plugins and messages are.
	program := v.Program(t, "mysqld")
	if prefix := filepath.Dir(filepath.Dir(program)); v == MySQL57 && strings.HasPrefix(prefix, cachePath(t, "mysql-")) {
		args = append(args, "--plugin-dir="+filepath.Join(prefix, "lib", "plugin"), "--lc-messages-dir="+filepath.Join(prefix, "share", "mysql"))
	}
	return exec.Command(program, slices.Concat(args, storageOptions, slices.Concat(options...))...)
}

// template returns a data folder to copy, which is far quicker than initialising one.
func (v Version) template(t T) string {
	t.Helper()
	recipe := sha256.Sum256(fmt.Append(nil, v.Program(t, "mysqld"), storageOptions, accountsSQL))
	return filepath.Join(Cached(t, fmt.Sprintf("template-%s-%x", v, recipe[:4]), func(dir string) {
		accounts, data := filepath.Join(dir, "accounts.sql"), filepath.Join(dir, "data")
		Check(t, os.WriteFile(accounts, []byte(accountsSQL), 0o600))
		Output(t, v.mysqld(t, data, []string{"--initialize-insecure", "--init-file=" + accounts}))
		Check(t, os.Remove(filepath.Join(data, "auto.cnf"))) // each copy draws its own uuid
	}), "data")
}

// Start starts the server, or brings it back on the same port after Stop or Kill.
func (m *MySQL) Start(t T) {
	t.Helper()
	port := strconv.Itoa(m.Port)
	identity := []string{"--port=" + port, "--server-id=" + port, "--tmpdir=" + filepath.Dir(m.DataDir)}
	m.Process = startProcess(t, m.Version.mysqld(t, m.DataDir, serverOptions, identity, m.Options), m.DataDir+".log")
	m.waitServing(t, m.Endpoint)
}

// Repl returns the server's replication account, for Follow and Dump.
func (m *MySQL) Repl() Endpoint { return m.As(ReplUser, ReplPassword) }

// Rotate starts a new binlog file and returns its name.
func (m *MySQL) Rotate(t T) string {
	t.Helper()
	m.Exec(t, "FLUSH BINARY LOGS")
	return m.LogStatus(t).File
}

// Purge removes the binlog files before the named one. MySQL passes over a
// file that a dump thread has open, so this waits for such readers to move on.
func (m *MySQL) Purge(t T, oldestKept string) {
	t.Helper()
	WaitTrue(t, "the purge", func() bool {
		m.Exec(t, "PURGE BINARY LOGS TO '"+oldestKept+"'")
		return m.BinaryLogs(t)[0] == oldestKept
	})
}

// BinlogPath returns where the server keeps the named binlog file.
func (m *MySQL) BinlogPath(name string) string { return filepath.Join(m.DataDir, name) }

func (m *MySQL) script(t T, sql string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := m.Client(t, m.Version, "mysql", append(args, "--comments", "--binary-mode", "--default-character-set=utf8mb4", "--max-allowed-packet=1G")...)
	cmd.Stdin = strings.NewReader(sql)
	return cmd
}

// Script pipes sql into the mysql client, requires success and returns the output.
func (m *MySQL) Script(t T, sql string) string {
	t.Helper()
	return Output(t, m.script(t, sql))
}

// ForceScript is Script that passes over failing statements, and returns their errors.
func (m *MySQL) ForceScript(t T, sql string) string {
	t.Helper()
	return Execute(t, m.script(t, sql, "--force")).Stderr
}

// RunWorkload runs WorkloadSQL: all of it on 8.4, and elsewhere as much as the server takes.
func (m *MySQL) RunWorkload(t T) {
	t.Helper()
	if m.Version == MySQL84 {
		m.Script(t, WorkloadSQL)
		return
	}
	m.ForceScript(t, WorkloadSQL)
}

// Wipe makes the server as new, far quicker than starting another: no
// replication, no user databases or accounts, no GTIDs, an empty binlog.000001.
func (m *MySQL) Wipe(t T) {
	t.Helper()
	statements := []string{m.Spell("STOP REPLICA"), m.Spell("RESET REPLICA ALL"),
		"SET GLOBAL read_only = OFF", "SET sql_log_bin = 0, foreign_key_checks = 0"}
	for _, name := range m.Query(t, "SELECT schema_name FROM information_schema.schemata WHERE schema_name NOT IN "+systemSchemas).Column(0) {
		statements = append(statements, "DROP DATABASE "+QuoteName(name))
	}
	for _, row := range m.Query(t, "SELECT user, host FROM mysql.user WHERE user NOT IN ('root', '"+ReplUser+"') AND user NOT LIKE 'mysql.%'").Rows {
		statements = append(statements, "DROP USER "+QuoteName(row[0])+"@"+QuoteName(row[1]))
	}
	// SELECT ... INTO OUTFILE leaves files that block DROP DATABASE.
	exports, err := filepath.Glob(filepath.Join(m.DataDir, "*", "*.csv"))
	Check(t, err)
	for _, path := range exports {
		Check(t, os.Remove(path))
	}
	m.Exec(t, append(statements, m.Spell("RESET BINARY LOGS AND GTIDS"))...)
}

// QuoteName quotes an identifier.
func QuoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
