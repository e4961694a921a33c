package filter

import "github.com/mysql-relay/relay/internal/binlog"

// spoolLimit is how much output is held. A transaction that fits is rewritten
// once; a larger one is measured first, then rewritten again as it is sent.
const spoolLimit = 256 << 10

// spool holds the end of a transaction's output. Offsets count from the start
// of that output, whether it is still held or not.
type spool struct {
	held []byte
	gone int64 // bytes before held
	// send takes the events that are given up. It is nil while measuring.
	send func(binlog.Event) error
}

func (s *spool) reset(send func(binlog.Event) error) {
	s.held, s.gone, s.send = s.held[:0], 0, send
}

func (s *spool) size() int64 { return s.gone + int64(len(s.held)) }

// append adds whole events.
func (s *spool) append(events []byte) {
	if s.send == nil && len(events) > spoolLimit {
		s.held, s.gone = s.held[:0], s.size()+int64(len(events))
		return
	}
	s.held = append(s.held, events...)
}

// event returns the event at offset, or nil if it is no longer held.
func (s *spool) event(offset int64) binlog.Event {
	if offset < s.gone {
		return nil
	}
	e := binlog.Event(s.held[offset-s.gone:])
	return e[:e.Size()]
}

// truncate takes back all from offset on, none of which may have been sent.
func (s *spool) truncate(offset int64) {
	s.gone = min(s.gone, offset)
	s.held = s.held[:offset-s.gone]
}

// trim makes room if the spool is full, by giving up what precedes offset.
func (s *spool) trim(offset int64) error {
	if len(s.held) <= spoolLimit || offset <= s.gone {
		return nil
	}
	return s.giveUp(offset)
}

func (s *spool) giveUp(offset int64) error {
	n := offset - s.gone
	for rest := s.held[:n]; len(rest) > 0 && s.send != nil; {
		size := binlog.Event(rest).Size()
		if err := s.send(rest[:size:size]); err != nil {
			return err
		}
		rest = rest[size:]
	}
	s.held, s.gone = s.held[:copy(s.held, s.held[n:])], offset
	return nil
}
