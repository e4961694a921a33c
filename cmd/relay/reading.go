package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/internal/logread"
	"github.com/mysql-relay/relay/internal/progress"
	"github.com/mysql-relay/relay/relaylog"
	"github.com/mysql-relay/relay/upstream"
)

// primaryFlags say how a command other than serve reaches the primary.
type primaryFlags struct {
	set    *pflag.FlagSet
	config *conf.Flags
}

func newPrimaryFlags(cmd *cobra.Command) *primaryFlags {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	f := &primaryFlags{cmd.Flags(), conf.NewFlags(all)}
	for _, name := range []string{"config", "upstream", "user", "tls"} {
		f.set.AddFlag(all.Lookup(name))
	}
	return f
}

// primary returns the settings of the relay's own upstream, under those of the flags.
func (f *primaryFlags) primary() (*conf.Upstream, error) {
	cfg, err := f.config.Load()
	if err != nil {
		return nil, err
	}
	settings := cfg.Upstream
	if !f.set.Changed("upstream") {
		if settings, _, err = upstream.Configured(cfg); err != nil {
			return nil, err
		}
	}
	if f.set.Changed("user") { // the file's password is another account's
		settings.User, settings.Password = cfg.Upstream.User, conf.NewSecret(os.Getenv(conf.PasswordEnv))
	}
	return &settings, nil
}

// readingFlags are the flags that events and sql share.
type readingFlags struct {
	*primaryFlags
	selection logread.Selection
	filter    string
	terminal  progress.Terminal
}

func newReadingFlags(cmd *cobra.Command) *readingFlags {
	f := &readingFlags{primaryFlags: newPrimaryFlags(cmd), terminal: newTerminal()}
	f.set.Lookup("config").Usage = "configuration `FILE` of a relay: without binlog files, its log is read"
	f.set.Lookup("upstream").Usage = "`HOST:PORT` of a server to ask about tables, for logs without column names"
	s := &f.selection
	f.set.Func("start-position", "start at `[FILE:]OFFSET`, by default in the first file", parsedInto(&s.Start, logread.ParsePosition))
	f.set.Func("stop-position", "stop before `[FILE:]OFFSET`, by default in the last file", parsedInto(&s.Stop, logread.ParsePosition))
	f.set.Func("start-datetime", "start at the first transaction at or after this local `TIME`", parsedInto(&s.StartTime, logread.ParseTime))
	f.set.Func("stop-datetime", "stop before the first transaction at or after this local `TIME`", parsedInto(&s.StopTime, logread.ParseTime))
	f.set.Func("include-gtids", "read only the transactions in this `SET`", func(text string) error {
		if s.Include == nil {
			s.Include = new(gtid.Set)
		}
		return addedTo(s.Include)(text)
	})
	f.set.Func("exclude-gtids", "leave out the transactions in this `SET`", addedTo(&s.Exclude))
	f.set.StringSliceVarP(&s.Databases, "database", "d", nil, "read only changes to this `DATABASE`; may be repeated")
	f.set.StringSliceVarP(&s.Tables, "table", "t", nil, "read only changes to this `[DATABASE.]TABLE`; may be repeated")
	f.set.StringVar(&f.filter, "filter", "", "read the log as the configuration's filter `NAME` rewrites it")
	return f
}

func newTerminal() progress.Terminal {
	return progress.Terminal{Stderr: os.Stderr, ShowsProgress: isatty.IsTerminal(os.Stderr.Fd())}
}

func parsedInto[T any](into *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*into, err = parse(text)
		return err
	}
}

func addedTo(set *gtid.Set) func(string) error {
	return func(text string) error {
		more, err := gtid.Parse(text)
		*set = set.Union(more)
		return err
	}
}

func (f *readingFlags) namesServer() bool {
	return f.set.Changed("config") || f.set.Changed("upstream")
}

// job opens what the flags name. idle is as for logread.OpenLog.
func (f *readingFlags) job(ctx context.Context, paths []string, idle func() error) (job logread.Job, closeJob func(), err error) {
	job = logread.Job{Selection: &f.selection, Terminal: &f.terminal}
	var cfg *conf.Config
	switch {
	case f.set.Changed("config") && f.set.Changed("filter"): // it may need its mask_key
		if cfg, err = f.config.Load(); err == nil {
			job.Filter, err = cfg.Filter(f.filter, upstream.FoldsCase(upstream.SavedVariables(cfg.DataDir)))
		}
	case f.set.Changed("config"):
		cfg, err = conf.LoadWithoutSecrets(f.set.Lookup("config").Value.String())
	case f.set.Changed("filter"):
		err = errors.New("--filter needs --config FILE, which defines the filter")
	case len(paths) == 0:
		err = errors.New("name binlog files, or give --config FILE to read a relay's log")
	}
	if err != nil {
		return job, nil, err
	}
	server := &logread.Server{Settings: f.primary}
	if f.namesServer() {
		job.Describe = server.Describer(ctx, idle != nil)
	}
	if f.set.Changed("upstream") {
		err = server.Connect(ctx)
	}
	if err == nil && len(paths) > 0 {
		job.Source, err = logread.OpenFiles(paths, job.Selection, job.Terminal)
	} else if err == nil {
		var options relaylog.Options
		if options, err = logOptions(cfg); err == nil {
			job.Source, err = logread.OpenLog(ctx, cfg.DataDir, options, job.Selection, idle)
		}
	}
	if err != nil {
		server.Close()
		return job, nil, err
	}
	return job, func() { job.Source.Close(); server.Close() }, nil
}

// printing makes a command end quietly when whatever reads its output has had enough.
func printing(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		signal.Ignore(syscall.SIGPIPE)
		err := run(cmd, args)
		if failed, ok := errors.AsType[*os.PathError](err); ok && errors.Is(failed, syscall.EPIPE) {
			return nil
		}
		return err
	}
}
