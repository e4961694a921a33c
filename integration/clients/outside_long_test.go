//go:build long

package clients

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/mysql-relay/relay/integration/harness"
)

// These need programs that the other tests do without; docs/testing.md lists them.

func TestZongji(t *testing.T) {
	modules := harness.Cached(t, "zongji-0.9.0", func(dir string) {
		harness.Output(t, exec.Command("npm", "install", "--prefix", dir, "--ignore-scripts", "@vlasky/zongji@0.9.0"))
	})
	script, err := os.ReadFile("testdata/zongji.mjs")
	harness.Check(t, err)
	s := newSite(t, harness.MySQL84)
	// With names in the log it needs nothing of the primary. Without, it prepares a query for them.
	for metadata, user := range map[string]harness.Endpoint{"FULL": s.relay.Endpoint, "MINIMAL": s.cdc} {
		s.primary.Exec(t, "SET GLOBAL binlog_row_metadata = "+metadata)
		node := exec.Command("node", "--input-type=module", "--eval", string(script), fmt.Sprint(user.Port), user.User, user.Password)
		node.Dir = modules
		zongji := harness.Background(t, node)
		zongji.WaitLog(t, "ready")
		s.primary.Exec(t, "INSERT INTO shop.orders (note) VALUES ('"+metadata+" 🙂')")
		zongji.WaitLog(t, `"note":"`+metadata+` 🙂"`)
		if state := zongji.Wait(t); !state.Success() {
			t.Errorf("zongji did not stop cleanly:\n%s", zongji.Log())
		}
		s.relay.WaitStored(t, s.primary)
	}
}

func TestExporter(t *testing.T) {
	s := newSite(t, harness.MySQL84)
	port, login := harness.FreePort(t), filepath.Join(t.TempDir(), "my.cnf")
	harness.Check(t, os.WriteFile(login, fmt.Appendf(nil, "[client]\nhost=%s\nport=%d\nuser=plain\npassword=plain-pw\n", harness.Host, s.relay.Port), 0o600))
	address := fmt.Sprint(harness.Host, ":", port)
	exporter := harness.Background(t, exec.Command("prometheus-mysqld-exporter", "--config.my-cnf", login, "--web.listen-address", address,
		"--collect.binlog_size", "--collect.slave_hosts", "--no-collect.info_schema.innodb_cmp", "--no-collect.info_schema.innodb_cmpmem",
		"--no-collect.info_schema.query_response_time"))
	end := s.primary.LogStatus(t)
	harness.Eventually(t, func() error {
		response, err := http.Get("http://" + address + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		metrics, err := io.ReadAll(response.Body)
		for _, want := range []string{
			"mysql_up 1", "mysql_exporter_last_scrape_error 0", "mysql_binlog_files 1", fmt.Sprint("mysql_binlog_size_bytes ", end.Offset),
			"mysql_slave_status_slave_io_running{", "mysql_slave_status_seconds_behind_master{", "mysql_global_status_uptime ",
		} {
			if !harness.ContainsAll(string(metrics), want) {
				return fmt.Errorf("the metrics lack %q (%w):\n%s", want, err, exporter.Log())
			}
		}
		return nil
	})
}
