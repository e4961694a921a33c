package server

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/wire"
	"github.com/mysql-relay/relay/relaylog"
	"github.com/mysql-relay/relay/server/dump"
	"github.com/mysql-relay/relay/server/proxy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const password = "s3cret"

var primaryVariables = map[string]string{
	"version": "8.4.2", "server_id": "1", "server_uuid": "11111111-1111-1111-1111-111111111111", "gtid_mode": "ON",
	"binlog_checksum": "CRC32", "autocommit": "ON", "wait_timeout": "28800", "net_write_timeout": "60",
	"rpl_semi_sync_source_enabled": "ON", "report_password": "hidden",
}

// fixture is a server on an empty log. It stands in for the upstream, and for a
// sender whose dumps send nothing and last until they are ended.
type fixture struct {
	*Server
	Upstream // nil: these tests use only the methods below

	cfg       *conf.Config
	address   string
	variables atomic.Pointer[map[string]string]
	requests  chan dump.Request
	logged    *observer.ObservedLogs
}

func (f *fixture) Variables() map[string]string { return *f.variables.Load() }
func (f *fixture) Chain() string                { return "" }
func (f *fixture) Following() bool              { return true }

func (f *fixture) Of(string) (*filter.Filter, error) { return nil, nil }
func (f *fixture) Load(*conf.Config) error           { return nil }

func (f *fixture) Send(ctx context.Context, _ *wire.Conn, req dump.Request) error {
	select {
	case f.requests <- req:
	default:
	}
	if req.Flags&dump.NonBlocking != 0 {
		return nil
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

func user(admin bool) conf.User {
	return conf.User{Credential: conf.Credential{Password: conf.NewSecret(password)}, Admin: admin}
}

func start(t testing.TB, adjust ...func(*Limits)) *fixture {
	t.Helper()
	f := &fixture{requests: make(chan dump.Request, 1), cfg: &conf.Config{
		DataDir: t.TempDir(),
		Users: map[string]conf.User{
			"repl": user(false), "other": user(false), "dba": user(true),
			"open": {Credential: conf.Credential{Password: conf.NewSecret("")}},
		},
	}}
	f.variables.Store(&primaryVariables)
	log, err := relaylog.Open(f.cfg.DataDir, relaylog.Options{})
	check(t, err)
	limits := DefaultLimits()
	for _, change := range adjust {
		change(&limits)
	}
	var core zapcore.Core
	core, f.logged = observer.New(zap.InfoLevel)
	f.Server, err = New(Options{
		Config: f.cfg, Identity: relaylog.Identity{ServerID: 4242, UUID: uuid.MustParse("22222222-2222-2222-2222-222222222222")},
		Upstream: f, Log: log, Filters: f,
		DialPrimary: func(context.Context, conf.Account, ...uint32) (proxy.Primary, error) { return nil, errors.New("down") },
		Sender:      f, Logger: zap.New(core), Limits: limits,
	})
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	f.address = listener.Addr().String()

	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- f.Serve(ctx, listener) }()
	t.Cleanup(func() {
		cancel()
		check(t, errors.Join(<-stopped, log.Close()))
		for _, entry := range f.logged.FilterLevelExact(zap.ErrorLevel).All() {
			t.Errorf("logged: %s %v", entry.Message, entry.ContextMap())
		}
	})
	return f
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) dial(name, password string, options ...client.Option) (*client.Conn, error) {
	return client.Connect(f.address, name, password, "", options...)
}

func (f *fixture) connect(t testing.TB, name string, options ...client.Option) *client.Conn {
	t.Helper()
	conn, err := f.dial(name, password, options...)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// packets takes over a connection that has logged in.
func packets(conn *client.Conn) *wire.Conn {
	c := wire.NewConn(conn.Conn.Conn)
	c.ReadTimeout = time.Minute
	return c
}

// errorCode reads a packet, and returns its error number or 0.
func errorCode(t testing.TB, conn *wire.Conn) uint16 {
	t.Helper()
	packet, err := conn.ReadPacket(1 << 20)
	check(t, err)
	if packet[0] != mysql.ERR_HEADER {
		return 0
	}
	return uint16(mysql.FixedLengthInt(packet[1:3]))
}

func wantCode(t testing.TB, err error, code uint16) {
	t.Helper()
	if failure, ok := errors.AsType[*mysql.MyError](err); !ok || failure.Code != code {
		t.Errorf("got %v, want error %d", err, code)
	}
}

// text runs a statement, and returns its rows with | between values and ; between rows.
func text(t testing.TB, conn *client.Conn, statement string, args ...any) string {
	t.Helper()
	res, err := conn.Execute(statement, args...)
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
	if res.Resultset == nil {
		return ""
	}
	var rows []string
	for _, values := range res.Values {
		var row []string
		for _, value := range values {
			row = append(row, strings.Trim(value.String(), "'"))
		}
		rows = append(rows, strings.Join(row, "|"))
	}
	return strings.Join(rows, ";")
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}
