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
	send func(events []byte) error
}

func (s *spool) reset(send func(events []byte) error) {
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

func (s *spool) full() bool { return len(s.held) > spoolLimit }

// giveUp sends, or while measuring forgets, what precedes offset.
func (s *spool) giveUp(offset int64) error {
	n := offset - s.gone
	if n <= 0 {
		return nil
	}
	if s.send != nil {
		if err := s.send(s.held[:n]); err != nil {
			return err
		}
	}
	s.held, s.gone = s.held[:copy(s.held, s.held[n:])], offset
	return nil
}
