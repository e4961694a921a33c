package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/monitor"
	"github.com/mysql-relay/relay/internal/status"
	"github.com/mysql-relay/relay/relaylog"
	"github.com/mysql-relay/relay/server"
	"github.com/mysql-relay/relay/server/dump"
	"github.com/mysql-relay/relay/server/proxy"
	"github.com/mysql-relay/relay/upstream"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the relay",
		Long: `Run the relay: mirror the primary's binary log and serve it to replicas.

SIGTERM stops it cleanly. SIGHUP reloads users, filters and certificates.
Flags override the file.`,
		Example: `  relay serve --config /etc/mysql-relay/relay.toml
  ` + conf.PasswordEnv + `=secret relay serve --upstream db1:3306 --user repl`,
		Args: noArgs,
	}
	settings, logging := conf.NewFlags(cmd.Flags()), newLogFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		logger, err := logging.logger()
		if err != nil {
			return err
		}
		return serve(cmd.Context(), settings, logger)
	}
	return cmd
}

// relay is the running program's parts.
type relay struct {
	cfg      *conf.Config // as it was at the start
	logger   *zap.Logger
	recorder *monitor.Recorder
	identity relaylog.Identity
	log      *relaylog.Log
	follower *upstream.Follower
	filters  *dump.Filters
	server   *server.Server
}

func serve(ctx context.Context, settings *conf.Flags, logger *zap.Logger) (err error) {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	r := &relay{recorder: monitor.NewRecorder()}
	r.logger = r.recorder.Tap(logger)
	if r.cfg, err = settings.Load(); err != nil {
		return err
	}
	if err := r.openLog(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.log.Close()) }()
	if err := r.assemble(); err != nil {
		return err
	}
	clients, err := listen(ctx, "server.listen", r.cfg.Server.Listen)
	if err != nil {
		return err
	}
	defer clients.Close()

	group, ctx := errgroup.WithContext(ctx)
	if r.cfg.HTTP.Listen != "" {
		switch browsers, err := listen(ctx, "http.listen", r.cfg.HTTP.Listen); {
		case err == nil:
			logger.Info("serving the status page and metrics", zap.String("url", "http://"+browsers.Addr().String()))
			group.Go(func() error { return r.monitor(clients.Addr()).Serve(ctx, browsers) })
		case r.cfg.HTTP.Listen == conf.DefaultHTTP: // as for a second relay on one machine
			logger.Warn("going on without the status page and metrics", zap.Error(err))
		default:
			return err
		}
	}
	logger.Info("listening", zap.Stringer("address", clients.Addr()), zap.String("data_dir", r.cfg.DataDir),
		zap.Uint32("server_id", uint32(r.identity.ServerID)))
	group.Go(func() error { return r.log.Run(ctx) })
	group.Go(func() error { return r.server.Serve(ctx, clients) })
	group.Go(func() error {
		r.follower.Run(ctx)
		return nil
	})
	for ctx.Err() == nil {
		select {
		case <-hangUps:
			r.reload(settings)
		case <-ctx.Done():
		}
	}
	logger.Info("stopping")
	return group.Wait()
}

func (r *relay) openLog() (err error) {
	options, err := logOptions(r.cfg)
	if err != nil {
		return err
	}
	options.Logger, options.ObserveSync = r.logger.Named("log"), r.recorder.ObserveSync
	r.log, err = relaylog.Open(r.cfg.DataDir, options)
	return err
}

func (r *relay) assemble() (err error) {
	r.identity = r.log.Identity()
	r.identity.ServerID = cmp.Or(binlog.ServerID(r.cfg.ServerID), r.identity.ServerID)
	r.follower, err = upstream.New(upstream.Options{
		Config: r.cfg.Upstream, Identity: r.identity, DataDir: r.cfg.DataDir, Log: r.log, Logger: r.logger.Named("upstream"),
	})
	if err != nil {
		return err
	}
	if r.filters, err = dump.NewFilters(r.cfg, r.follower, r.logger.Named("filter")); err != nil {
		return err
	}
	r.server, err = server.New(server.Options{
		Config: r.cfg, Identity: r.identity, Upstream: r.follower, Log: r.log, Filters: r.filters, Logger: r.logger.Named("server"),
		Sender: &dump.Sender{Log: r.log, Source: r.follower, ServerID: r.identity.ServerID, Filters: r.filters},
		DialPrimary: func(ctx context.Context, account conf.Account, capabilities ...uint32) (proxy.Primary, error) {
			return r.follower.OpenSession(ctx, account, capabilities...)
		},
	})
	return err
}

func (r *relay) monitor(clients net.Addr) *monitor.Monitor {
	return &monitor.Monitor{
		Version: releaseName(), Listen: clients.String(), Identity: r.identity, DataDir: r.cfg.DataDir,
		Upstream: r.follower, Log: r.log, Server: r.server, Recorder: r.recorder, Logger: r.logger.Named("http"),
		Filters: func() map[string]status.Filter {
			filters := map[string]status.Filter{}
			for name, decisions := range r.filters.Decisions() {
				filters[name] = status.Filter(decisions)
			}
			return filters
		},
	}
}

func listen(ctx context.Context, key, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another %s", err, key)
	}
	return listener, nil
}

// reload takes what can change while the relay runs. A faulty file changes nothing.
func (r *relay) reload(settings *conf.Flags) {
	cfg, err := settings.Load()
	if err == nil {
		if keys := cfg.KeepFixed(r.cfg); len(keys) > 0 {
			r.logger.Warn("these settings change only at a restart", zap.Strings("keys", keys))
		}
		err = r.server.Reload(cfg)
	}
	if err != nil {
		r.logger.Error("cannot reload the configuration; the old one stays", zap.Error(err))
		return
	}
	if err := r.follower.SetConfig(cfg.Upstream); err != nil {
		r.logger.Error("cannot reload [upstream]; the old settings stay", zap.Error(err))
	}
	r.logger.Info("reloaded the configuration")
}
