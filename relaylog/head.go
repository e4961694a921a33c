package relaylog

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

// head is what the events that open a file say.
type head struct {
	format      binlog.Format
	previous    gtid.Set
	fingerprint Fingerprint
	end         binlog.Offset // where transactions start
}

// created is when the file was made, in Unix seconds.
func (h *head) created() uint32 { return h.format.Description().Timestamp() }

// hasPrevious reports whether a Previous_gtids follows the format description.
func (h *head) hasPrevious() bool {
	return h.end > binlog.FirstOffset+binlog.Offset(len(h.format.Description()))
}

// Fingerprint tells files of the same name apart.
type Fingerprint = seekindex.Fingerprint

// FingerprintOf returns the fingerprint of the file that f describes: a hash of
// the format description, which holds the server's id and the time the file was made.
func FingerprintOf(f *binlog.Format) Fingerprint {
	e := f.Restated(0)
	sum := sha256.Sum256(e[:len(e)-binlog.ChecksumSize]) // with checksums off, those bytes mean nothing
	return Fingerprint(hex.EncodeToString(sum[:seekindex.FingerprintSize/2]))
}

// readHead reads from the start of a file; on an error the Scanner is at the fault.
func readHead(scan *binlog.Scanner) (*head, error) {
	format, err := scan.ReadFormat()
	if err != nil {
		scan.SeekTo(min(scan.Offset(), binlog.FirstOffset))
		return nil, err
	}
	h := &head{format: format, fingerprint: FingerprintOf(&format), end: scan.Offset()}
	// Logs from before GTIDs have no Previous_gtids; later faults are not the head's.
	e, err := scan.Peek()
	if !binlog.VersionAtLeast(format.ServerVersion, 5, 7, 6) && (err != nil || e.Kind() != binlog.KindPreviousGTIDs) || errors.Is(err, io.EOF) {
		return h, nil //nolint:nilerr // as said above
	}
	if e, err = scan.Next(); err == nil {
		err = format.Verify(e)
	}
	if err == nil && e.Kind() == binlog.KindPreviousGTIDs {
		if h.previous, err = format.ParsePreviousGTIDs(e); err == nil {
			h.end = scan.Offset()
		}
	}
	scan.SeekTo(h.end)
	return h, err
}

func (s *segment) loadHead() (*head, error) {
	if h := s.head.Load(); h != nil {
		return h, nil
	}
	file, h, err := s.pinWithHead()
	if err == nil {
		file.Close()
	}
	return h, err
}

func (s *segment) pinWithHead() (*pinned, *head, error) {
	file, err := s.pin()
	if err != nil {
		return nil, nil, err
	}
	return file.withHead()
}

// withHead closes the file if its head cannot be read.
func (p *pinned) withHead() (*pinned, *head, error) {
	s := p.segment
	if h := s.head.Load(); h != nil {
		return p, h, nil
	}
	scan := binlog.NewScanner(p, 0, s.end())
	defer scan.Release()
	h, err := readHead(scan)
	// A closed file cut short between two transactions would look whole.
	if err == nil && s.closed() {
		if synced := s.readSyncedMark(h); synced > s.end() {
			scan.SeekTo(s.end())
			err = errShort(synced)
		}
	}
	if err != nil {
		p.Close()
		return nil, nil, s.fault(scan.Offset(), err)
	}
	s.head.Store(h)
	return p, h, nil
}

// dropLargeHead keeps memory from growing with files times uuids. The head of a
// file that is not sealed stays, for the writer and recovery.
func (s *segment) dropLargeHead() {
	const fewRanges = 16
	sealed := s.closed() && s.unsealed.Load() == nil && (s.seal.Load() != nil || s.remote.Load())
	if h := s.head.Load(); sealed && h != nil && h.previous.Ranges() > fewRanges {
		s.head.Store(nil)
	}
}

// keepPrevious is previousGTIDs for a file that gtid_purged may start from. It
// never has to be read again, so no login waits for the archive.
func (s *segment) keepPrevious() (gtid.Set, error) {
	previous, err := s.previousGTIDs()
	if err == nil {
		s.previous.Store(&previous)
	}
	return previous, err
}

func (s *segment) previousGTIDs() (gtid.Set, error) {
	if kept := s.previous.Load(); kept != nil {
		return *kept, nil
	}
	h, err := s.loadHead()
	if err != nil {
		return gtid.Set{}, err
	}
	return h.previous, nil
}
