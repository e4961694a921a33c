package clients

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/canal"

	"github.com/mysql-relay/relay/integration/harness"
)

type rowsHandler struct {
	canal.DummyEventHandler

	changes chan string
}

func (h *rowsHandler) OnRow(e *canal.RowsEvent) error {
	h.changes <- fmt.Sprint(e.Action, " ", e.Table, " ", e.Table.Columns[1].Name, "=", e.Rows[0][1])
	return nil
}

// canal takes its start and its column names through the proxy account, and its events from the relay.
func (s *site) canal(t *testing.T) {
	for _, mode := range harness.Modes {
		cfg := canal.NewDefaultConfig()
		cfg.Addr, cfg.User, cfg.Password = s.cdc.Addr(), s.cdc.User, s.cdc.Password
		cfg.Dump.ExecutionPath, cfg.Logger = "", slog.New(slog.DiscardHandler)
		c, err := canal.NewCanal(cfg)
		harness.Check(t, err)
		harness.Check(t, c.CheckBinlogRowImage("FULL"))
		handler := &rowsHandler{changes: make(chan string, 10)}
		c.SetEventHandler(handler)
		position, err := c.GetMasterPos()
		harness.Check(t, err)
		set, err := c.GetMasterGTIDSet()
		harness.Check(t, err)

		ended := make(chan error, 1)
		go func() {
			if mode == harness.ByGTID {
				ended <- c.StartFromGTID(set)
			} else {
				ended <- c.RunFrom(position)
			}
		}()
		s.primary.Exec(t, fmt.Sprintf("INSERT INTO shop.orders (note) VALUES ('by %s')", mode))
		select {
		case got := <-handler.changes:
			if want := fmt.Sprint("insert shop.orders note=by ", mode); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		case err := <-ended:
			t.Fatalf("canal ended: %v", err)
		case <-time.After(harness.Patience):
			t.Fatal("canal saw no row")
		}
		c.Close()
		t.Logf("canal ended with %v", <-ended)
	}
}
