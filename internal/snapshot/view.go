package snapshot

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/catalog"
	"github.com/mysql-relay/relay/internal/vfs"
)

const (
	// lockWaitSeconds bounds how long the primary's writers queue behind a lock
	// that is itself waiting.
	lockWaitSeconds = 3
	attempts        = 5
	retryPause      = 500 * time.Millisecond
)

var (
	errRedefined = errors.New("a definition changed on the primary during the snapshot")
	errPrepared  = errors.New("an XA transaction stays prepared on the primary, and a replica would get its commit without its changes; see XA RECOVER")
)

// view is the primary at one place in its log. The reader's transaction holds
// the rows of that moment.
type view struct {
	schema
	position binlog.Position
	gtids    string
	// locked holds the dump of the tables without transactions, if there are any.
	locked *os.File
}

func (v *view) close() {
	if v.locked != nil {
		v.locked.Close()
	}
}

func (s *snapshot) takeView() (*view, error) {
	if binlog.VersionAtLeast(s.version, 8, 0, 0) { // it holds off DDL, but no writes
		if err := run(s.locker, "LOCK INSTANCE FOR BACKUP"); err != nil && !isDenied(err) && !hasCode(err, mysql.ER_LOCK_WAIT_TIMEOUT) {
			return nil, err
		}
	}
	for attempt := 1; ; attempt++ {
		v := new(view)
		err := s.tryView(v)
		if err == nil {
			return v, nil
		}
		v.close()
		busy := hasCode(err, mysql.ER_LOCK_WAIT_TIMEOUT, mysql.ER_LOCK_DEADLOCK)
		if busy {
			err = fmt.Errorf("%w; a long statement keeps the primary from pausing its writes: try again when it has ended", err)
		}
		passing := busy || errors.Is(err, errRedefined) || errors.Is(err, errPrepared) || errors.Is(err, catalog.ErrNoTable) || hasCode(err, mysql.ER_NO_SUCH_TABLE)
		if !passing || attempt == attempts || run(s.reader, "ROLLBACK") != nil {
			return nil, err
		}
		time.Sleep(retryPause)
	}
}

// tryView reads the definitions before and after the lock rather than under it,
// so that writes pause no longer for many tables than for one.
func (s *snapshot) tryView(v *view) (err error) {
	if v.schema, err = s.readSchema(); err != nil {
		return err
	}
	s.done, s.total = 0, 0
	if err := s.bindAll(v.tables); err != nil {
		return err
	}
	if err := s.pauseWrites(v.tables); err != nil {
		return err
	}
	if err := errors.Join(s.whilePaused(v), run(s.locker, "UNLOCK TABLES")); err != nil {
		return err
	}
	after, err := s.readSchema()
	if err == nil && !slices.Equal(v.all(), after.all()) {
		err = errRedefined
	}
	return err
}

// releaseTables gives up the reader's locks on definitions. DDL that waited for
// one would hold up every other statement on its table.
func (s *snapshot) releaseTables() error {
	if !s.reader.IsInTransaction() {
		return nil
	}
	return run(s.reader, "ROLLBACK TO SAVEPOINT start")
}

// pauseWrites prefers the global lock: locking tables one by one can deadlock
// with the primary's transactions. Writes to other tables are not in the stream.
func (s *snapshot) pauseWrites(tables []*table) error {
	// No plain FLUSH TABLES first: even after it has timed out, a transaction can
	// wait for that flush while the flush waits for a writer that wants its row.
	err := run(s.locker, "FLUSH TABLES WITH READ LOCK")
	if !isDenied(err) || len(tables) == 0 {
		return err
	}
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.source + " READ"
	}
	if second := run(s.locker, "LOCK TABLES "+strings.Join(names, ", ")); !isDenied(second) {
		return second
	}
	return err
}

func (s *snapshot) whilePaused(v *view) error {
	if err := run(s.reader, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY", "SAVEPOINT start"); err != nil {
		return err
	}
	if err := s.readPosition(v); err != nil {
		return err
	}
	if prepared, _ := s.locker.Query("XA RECOVER"); len(prepared) > 0 { // it is refused without XA_RECOVER_ADMIN
		return errPrepared
	}
	// These go to a file, so that a slow consumer does not prolong the pause.
	var w *bufio.Writer
	for _, t := range v.tables {
		if t.transactional {
			continue
		}
		if w == nil {
			var err error
			if v.locked, err = vfs.TempFile(); err != nil {
				return err
			}
			w = bufio.NewWriter(v.locked)
		}
		if err := errors.Join(s.writeTable(w, t), w.Flush()); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) readPosition(v *view) error {
	statement := binlog.LogStatusStatement(s.version)
	status, err := s.locker.Query(statement)
	if err != nil {
		return err
	}
	if len(status) == 0 || len(status[0]) < 5 {
		return errors.New("the primary keeps no binary log: enable log_bin")
	}
	offset, err := strconv.ParseInt(status[0][1], 10, 64)
	v.position, v.gtids = binlog.Position{File: status[0][0], Offset: binlog.Offset(offset)}, strings.ReplaceAll(status[0][4], "\n", "")
	return err
}
