// Package snapshot dumps a primary as a filter sees it, to seed a replica that
// then follows the relay through that filter.
//
// The values that the filter reads are put into the form that they have in the log,
// and judged and masked by its own code. So the dump and the stream cannot disagree.
package snapshot

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/progress"
	"github.com/mysql-relay/relay/internal/rows/literal"
	"github.com/mysql-relay/relay/upstream"
)

// Job is one snapshot.
type Job struct {
	Primary *conf.Upstream
	// Filter compiles the filter, once the primary has said whether it ignores
	// the case of names.
	Filter   func(foldCase bool) (*filter.Filter, error)
	Terminal *progress.Terminal
}

// snapshot is the state of a Job that is running.
type snapshot struct {
	Job
	filter  *filter.Filter
	version string
	// reader holds the consistent view, and locker the locks.
	reader, locker *upstream.Conn
	done, total    int64
}

// longestQuery leaves time to list the tables of a very large server.
const longestQuery = time.Hour

// readerSession makes results independent of the server's defaults, and lets a
// slow consumer hold them up for long.
const readerSession = "SET sql_mode = '', time_zone = '+00:00', sql_quote_show_create = 1, sql_select_limit = 18446744073709551615, " +
	"character_set_results = binary, net_write_timeout = 86400, wait_timeout = 2147483 /*!50708 , max_execution_time = 0 */ " +
	"/*!80030 , show_gipk_in_create_table_and_information_schema = ON */"

// loaderSession keeps the load out of the replica's log, whose GTIDs are to be
// the primary's, and lets tables come in any order and as they are.
const loaderSession = literal.Session + "SET sql_log_bin = 0, foreign_key_checks = 0 /*!80030 , sql_generate_invisible_primary_key = OFF */;\n"

// Write prints the dump. If it fails after it has begun to, the dump ends in a
// statement that fails too, and has no GTIDs for a replica to start from.
func (j Job) Write(ctx context.Context, out io.Writer) error {
	s := &snapshot{Job: j}
	defer j.Terminal.ClearProgress()
	defer s.close()
	if err := s.connect(ctx); err != nil {
		return err
	}
	v, err := s.takeView()
	if err != nil {
		return explain(err)
	}
	defer v.close()
	if err := s.noteBlindSpots(); err != nil {
		return err
	}
	w := bufio.NewWriterSize(out, 64<<10)
	if err = s.write(w, v); err != nil {
		fmt.Fprint(w, "\nSET sql_mode = 'relay: the snapshot failed and is not whole';\n")
	}
	return errors.Join(explain(err), w.Flush())
}

func (s *snapshot) connect(ctx context.Context) (err error) {
	one := *s.Primary
	var address string
	if s.reader, address, err = upstream.ConnectPrimary(ctx, &one); err != nil {
		return err
	}
	s.reader.QueryTimeout = longestQuery
	one.Addresses = []string{address}
	if s.locker, _, err = upstream.ConnectPrimary(ctx, &one); err != nil {
		return err
	}
	variables, err := s.reader.Query("SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'lower_case_table_names', 'relay_chain')")
	if err != nil {
		return err
	}
	values := map[string]string{}
	for _, row := range variables {
		values[row[0]] = row[len(row)-1]
	}
	if _, isRelay := values["relay_chain"]; isRelay {
		return fmt.Errorf("%s is a relay, which has no tables: name the primary with --upstream", address)
	}
	s.version = values["version"]
	if s.filter, err = s.Filter(upstream.FoldsCase(values)); err != nil {
		return err
	}
	return errors.Join(
		run(s.reader, readerSession, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"),
		run(s.locker, fmt.Sprintf("SET lock_wait_timeout = %d, wait_timeout = 2147483", lockWaitSeconds)))
}

func (s *snapshot) close() {
	for _, conn := range []*upstream.Conn{s.reader, s.locker} {
		if conn != nil {
			conn.Quit()
		}
	}
}

func run(conn *upstream.Conn, statements ...string) error {
	for _, statement := range statements {
		if _, err := conn.Query(statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) write(w *bufio.Writer, v *view) error {
	fmt.Fprintf(w, "-- A snapshot through filter %q. Load it, then follow the relay as a user with that filter,\n"+
		"-- with SOURCE_AUTO_POSITION=1 or from this position:\n"+
		"-- CHANGE REPLICATION SOURCE TO SOURCE_LOG_FILE=%s, SOURCE_LOG_POS=%d;\n%s",
		s.filter.Name(), literal.String(v.position.File), v.position.Offset, loaderSession)
	for _, o := range v.databases {
		fmt.Fprint(w, o.sql) // the writer keeps its first error
	}
	if v.locked != nil {
		if _, err := io.Copy(w, io.NewSectionReader(v.locked, 0, 1<<62)); err != nil {
			return err
		}
	}
	for _, t := range v.tables {
		if t.transactional {
			if err := s.writeTable(w, t); err != nil {
				return err
			}
		}
	}
	for _, o := range v.programs {
		if o.whyLeftOut != "" {
			s.Terminal.Notice("%s is left out: %s", o.name, o.whyLeftOut)
		}
		fmt.Fprint(w, o.sql)
	}
	if v.gtids != "" {
		fmt.Fprintf(w, "\nSET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ %s;\n", literal.String(v.gtids))
	}
	_, err := w.WriteString("-- The snapshot is whole.\n")
	return err
}
