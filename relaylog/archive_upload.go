package relaylog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/relaylog/objects"
)

// confirmInterval bounds how long a run of uploads goes unrecorded.
const confirmInterval = time.Second

// uploadClosed goes in order and stops at the first failure, so the archive has no holes.
func (a *archive) uploadClosed(ctx context.Context) error {
	v := a.log.view()
	if a.settled < len(v.manifest.Generations) {
		return nil // until the next round
	}
	if err := a.uploadCatalog(ctx, v.manifest); err != nil {
		return err
	}
	var uploaded []*segment
	recorded := time.Now()
	for _, s := range v.sealed() {
		if s.archived.Load() {
			continue
		}
		if err := a.upload(ctx, s); err != nil {
			return errors.Join(err, a.confirm(uploaded))
		}
		if uploaded = append(uploaded, s); time.Since(recorded) > confirmInterval {
			if err := a.confirm(uploaded); err != nil {
				return err
			}
			uploaded, recorded = nil, time.Now()
		}
	}
	return a.confirm(uploaded)
}

// upload returns nil once the store is known to hold the file's bytes.
// Another relay may have put them there.
func (a *archive) upload(ctx context.Context, s *segment) error {
	file, h, err := s.pinWithHead()
	if err != nil {
		return err
	}
	defer file.Close()
	// Damage must not become the only copy.
	x, err := s.scanClosed(h, nil, func(binlog.Offset) error { return ctx.Err() })
	if err != nil {
		return err
	}
	digest, err := objects.DigestOf(io.NewSectionReader(file, 0, s.size.Load()))
	if err != nil {
		return s.fault(0, err)
	}
	key := s.key()
	if there, err := a.holds(ctx, s, digest); err != nil || there {
		return err
	}
	// These go first, so that no file is found without them.
	err = objects.PutBytes(ctx, a.Store, seekKey(key), x.Index(h.fingerprint).Encode())
	if err == nil {
		err = objects.PutBytes(ctx, a.Store, objects.SumsKey(key), digest.Sums())
	}
	if err == nil {
		err = a.Store.Put(ctx, key, io.NewSectionReader(file, 0, s.size.Load()), digest)
	}
	if err != nil {
		return err
	}
	if stored, err := a.Store.Checksum(ctx, key); err != nil {
		return err
	} else if stored != digest.SHA256 {
		return fmt.Errorf("%v/%s lacks the checksum that it was just uploaded with: the store must keep x-amz-meta headers", a.Store, key)
	}
	s.newestEvent.Store(x.Whole().Newest)
	a.log.logger.Info("archived", zap.String("file", s.path()), zap.String("key", key))
	return nil
}

// holds reads an object that is there already, since nothing says that whoever
// put it there, or the store since, has kept it sound. One that was once this
// file is to be replaced; any other is never touched.
func (a *archive) holds(ctx context.Context, s *segment, want objects.Digest) (bool, error) {
	claimed, err := a.Store.Checksum(ctx, s.key())
	if errors.Is(err, objects.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if claimed == want.SHA256 || claimed == "" {
		got, err := a.fetch(ctx, s.key(), io.Discard)
		if err != nil || got.SHA256 == want.SHA256 {
			return err == nil, err
		}
	}
	if claimed != want.SHA256 {
		return false, fmt.Errorf("%v/%s is another log's file, not %s: %w", a.Store, s.key(), s.path(), errSharedPrefix)
	}
	a.log.logger.Warn("replacing a damaged object", zap.String("key", s.key()))
	return false, nil
}

// fetch copies a whole object to w.
func (a *archive) fetch(ctx context.Context, key string, w io.Writer) (objects.Digest, error) {
	body, err := a.Store.Get(ctx, key, 0)
	if err != nil {
		return objects.Digest{}, err
	}
	defer body.Close()
	digest, err := objects.DigestOf(io.TeeReader(body, w))
	if err != nil {
		err = fmt.Errorf("downloading %v/%s: %w", a.Store, key, err)
	}
	return digest, err
}

// confirm lets retention remove the local copies.
func (a *archive) confirm(uploaded []*segment) error {
	if len(uploaded) == 0 {
		return nil
	}
	err := a.saveList(a.log.view().segments, uploaded)
	// On a full disk, removing them is the way out. The next listing mends the list.
	for _, s := range uploaded {
		s.archived.Store(true)
	}
	wake(a.log.purgeDue)
	return err
}
