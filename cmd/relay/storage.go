package main

import (
	"time"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/relaylog"
	"github.com/mysql-relay/relay/relaylog/objects"
	"github.com/mysql-relay/relay/upstream"
)

// logOptions returns the log's settings, for every command that reads through the archive.
func logOptions(cfg *conf.Config) (relaylog.Options, error) {
	options := relaylog.Options{
		Retention: time.Duration(cfg.Log.Retention), MaxSize: int64(cfg.Log.MaxSize), SyncInterval: time.Duration(cfg.Log.SyncInterval),
	}
	if cfg.Archive == nil {
		return options, nil
	}
	bucket, prefix := cfg.Archive.Location()
	store, err := objects.NewS3(bucket, prefix, cfg.Archive.Endpoint)
	options.Archive = &relaylog.ArchiveOptions{Store: store, Retention: time.Duration(cfg.Archive.Retention), Companion: upstream.VariablesFile, Upstreams: cfg.Upstream.Addresses}
	return options, err
}
