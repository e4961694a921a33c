package relaylog

import (
	"github.com/mysql-relay/relay/internal/vfs"
	"github.com/mysql-relay/relay/relaylog/seekindex"
)

// The seals file has a record for each closed file that is synced together with the
// start of the next. It tells recovery where to start looking, and spares a small file a seek file.
const sealsName = seekDir + "/sealed.idx"

// sealed returns the zero seal if the file has none.
func (s *segment) sealed() seekindex.Seal {
	if known := s.seal.Load(); known != nil {
		return *known
	}
	return seekindex.Seal{}
}

func encodeSeals(segments ...*segment) (b []byte) {
	for _, s := range segments {
		b = s.sealed().Append(b, s.path())
	}
	return b
}

// loadSeals gives the segments their seals, and reports whether there is a seals file.
func (l *Log) loadSeals(segments []*segment) bool {
	data, err := vfs.ReadFile(l.fs, l.path(sealsName))
	seals := seekindex.DecodeSeals(data)
	for _, s := range segments {
		if known, found := seals[s.path()]; found {
			s.seal.Store(&known)
		}
	}
	return err == nil
}

// saveSeals writes the seals file anew. The caller holds listing.
func (l *Log) saveSeals(sealed []*segment) error {
	l.surplus = 0
	return l.seals.Replace(encodeSeals(local(sealed)...))
}
