package harness

import (
	"os/exec"
	"strconv"
)

// Sysbench prepares sysbench's oltp_write_only against the database sbtest.
// The last argument is "prepare" or "run".
func (m *MySQL) Sysbench(t T, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath("sysbench"); err != nil {
		t.Fatalf("sysbench is not on PATH: install it, for example with `apt-get install sysbench` or `brew install sysbench`")
	}
	return exec.Command("sysbench", append([]string{"oltp_write_only", "--db-driver=mysql",
		"--mysql-host=" + Host, "--mysql-port=" + strconv.Itoa(m.Port), "--mysql-user=" + m.User,
		"--table-size=10000", "--rand-type=uniform"}, args...)...)
}

// PrepareSysbench creates and fills the table that Sysbench writes to.
func (m *MySQL) PrepareSysbench(t T, args ...string) {
	t.Helper()
	m.Exec(t, "CREATE DATABASE sbtest")
	Output(t, m.Sysbench(t, append(args, "prepare")...))
}
