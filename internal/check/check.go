// Package check tries a configuration against this machine and the primary, and
// says how to mend each problem. It changes nothing, and may run beside the relay.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sys/unix"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/monitor"
	"github.com/mysql-relay/relay/internal/status"
	"github.com/mysql-relay/relay/relaylog"
	"github.com/mysql-relay/relay/upstream"
)

type checker struct {
	cfg      *conf.Config
	out      io.Writer
	problems int

	// What the data folder holds, if anything.
	lastFile string
	identity relaylog.Identity
}

// Run prints one line for each finding. It fails if any is a problem; warnings alone pass.
func Run(ctx context.Context, cfg *conf.Config, logOptions func(*conf.Config) (relaylog.Options, error), out io.Writer) error {
	c := &checker{cfg: cfg, out: out}
	c.ok("the configuration is valid")
	c.dataDir()
	c.ports(ctx)
	if cfg.Archive != nil {
		c.archive(ctx, logOptions)
	}
	c.addresses(ctx)
	if c.problems > 0 {
		return fmt.Errorf("found %s", english.Plural(c.problems, "problem", ""))
	}
	return nil
}

func (c *checker) say(label, format string, args ...any) {
	const indent = "\n         "
	_, _ = fmt.Fprintf(c.out, "%-8s %s\n", label, strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", indent))
}

func (c *checker) ok(format string, args ...any)   { c.say("ok", format, args...) }
func (c *checker) warn(format string, args ...any) { c.say("warning", format, args...) }

func (c *checker) fail(format string, args ...any) {
	c.problems++
	c.say("PROBLEM", format, args...)
}

func (c *checker) dataDir() {
	dir := c.cfg.DataDir
	existing := dir // the relay makes the rest
	info, err := os.Stat(existing)
	for errors.Is(err, fs.ErrNotExist) && existing != filepath.Dir(existing) {
		existing = filepath.Dir(existing)
		info, err = os.Stat(existing)
	}
	if err != nil || !info.IsDir() || unix.Access(existing, unix.W_OK|unix.X_OK) != nil {
		c.fail("data_dir %s: %s is not a folder that this user can write to\nRun the check as the relay's user, or choose another data_dir.", dir, existing)
		return
	}
	_, free := monitor.DiskSpace(existing)
	c.ok("data_dir %s is writable, with %s free", dir, status.Bytes(free))

	var stored int64
	if log, err := relaylog.OpenReadOnly(dir, relaylog.Options{}); err == nil {
		end, _ := log.End()
		c.lastFile, c.identity = end.File, log.Identity()
		for _, f := range log.Files() {
			stored += int64(f.Size)
		}
		_ = log.Close() // only read
	}
	if limit := int64(c.cfg.Log.MaxSize); limit > free+stored {
		c.warn("log.max_size is %v, more than the disk has room for\nLower it, or the disk fills first.", c.cfg.Log.MaxSize)
	}

	effective, changed, err := upstream.Configured(c.cfg)
	if err != nil {
		c.fail("%v", err)
	} else if c.cfg.Upstream = effective; len(changed) > 0 {
		c.warn("CHANGE REPLICATION SOURCE overrides the file's %s\nPut the new values in the file, or run RESET REPLICA ALL on the relay.", strings.Join(changed, ", "))
	}
}

func (c *checker) archive(ctx context.Context, logOptions func(*conf.Config) (relaylog.Options, error)) {
	options, err := logOptions(c.cfg)
	if err == nil {
		err = relaylog.CheckArchive(ctx, c.cfg.DataDir, options)
	}
	if err != nil {
		c.fail("archive: %v\nCheck archive.url, archive.endpoint and the credentials; the bucket must exist. Until then no file leaves the disk.", err)
		return
	}
	c.ok("archive %s can be listed", c.cfg.Archive.URL)
}

func (c *checker) ports(ctx context.Context) {
	var running *status.Relay
	for _, port := range []struct{ key, address string }{{"http.listen", c.cfg.HTTP.Listen}, {"server.listen", c.cfg.Server.Listen}} {
		if port.address == "" {
			continue
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", port.address)
		if err == nil {
			_ = listener.Close()
			c.ok("%s %s is free", port.key, port.address)
			continue
		}
		inUse := errors.Is(err, unix.EADDRINUSE)
		if inUse && port.key == "http.listen" {
			if state, err := monitor.Fetch(ctx, port.address); err == nil {
				running = &state
			}
		}
		switch {
		case inUse && running != nil && running.UUID == c.identity.UUID.String():
			c.ok("%s %s is in use, and this relay is running", port.key, port.address)
		case inUse:
			c.warn("%s %s is in use\nUnless this relay is what uses it, choose another.", port.key, port.address)
		default:
			c.fail("%s: %v\nChoose an address of this machine, and a port above 1023.", port.key, err)
		}
	}
}
