package upstream

import (
	"context"
	"errors"
	"fmt"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/relaylog"
)

// Fetcher returns a way to fetch whole files from the first address that has them.
func Fetcher(cfg *conf.Upstream) relaylog.Fetch {
	return func(ctx context.Context, name string, fingerprint relaylog.Fingerprint, each func(binlog.Event) error) error {
		var faults []error
		for _, address := range cfg.Addresses {
			st, err := openFile(ctx, cfg, address, name, fingerprint)
			if err == nil {
				defer st.close()
				return st.readFile(each)
			}
			faults = append(faults, fmt.Errorf("%s: %w", address, err))
		}
		return errors.Join(faults...)
	}
}

func openFile(ctx context.Context, cfg *conf.Upstream, address, name string, want relaylog.Fingerprint) (*stream, error) {
	s, err := lookAt(ctx, cfg, address)
	if err != nil {
		return nil, err
	}
	st, err := s.dump(ctx, request{start: binlog.Position{File: name, Offset: binlog.FirstOffset}, fingerprint: want})
	if err != nil {
		return nil, err
	}
	got, err := st.readFormat()
	if err == nil && got != want {
		err = fmt.Errorf("its %s is a different file", name)
	}
	if err != nil {
		st.close()
		return nil, err
	}
	return st, nil
}

func (st *stream) readFile(each func(binlog.Event) error) error {
	for e := st.format.Description(); !e.IsArtificialRotate(); {
		err := each(e)
		if err != nil {
			return err
		}
		// The caller knows how long the file must be, so any end that the source states will do.
		if e, _, err = st.nextStored(); errors.Is(err, errDumpEnded) || isRefusal(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}
