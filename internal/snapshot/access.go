package snapshot

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
)

func hasCode(err error, codes ...uint16) bool {
	refusal, ok := errors.AsType[*mysql.MyError](err)
	return ok && slices.Contains(codes, refusal.Code)
}

func isDenied(err error) bool {
	return hasCode(err, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR,
		mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_COLUMNACCESS_DENIED_ERROR)
}

const grantAdvice = "a snapshot needs SELECT, RELOAD and REPLICATION CLIENT; grant them, or name another account with --user"

// explain adds the mend to an error of the server's.
func explain(err error) error {
	switch {
	case isDenied(err):
		return fmt.Errorf("%w; %s", err, grantAdvice)
	case errors.Is(err, errRedefined) || hasCode(err, mysql.ER_TABLE_DEF_CHANGED, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_FIELD_ERROR):
		return fmt.Errorf("%w; try again while no DDL runs, or grant BACKUP_ADMIN so that the snapshot can hold it off", err)
	default:
		return err
	}
}

// noteBlindSpots says what the account may not see: the server hides that
// without an error.
func (s *snapshot) noteBlindSpots() error {
	grants, err := s.reader.Query("SHOW GRANTS")
	var global []string
	for _, row := range grants {
		if privileges, _, found := strings.Cut(row[0], " ON *.* TO "); found {
			global = append(global, strings.Split(strings.TrimPrefix(privileges, "GRANT "), ", ")...)
		}
	}
	var missing []string
	for _, privilege := range []string{"SELECT", "TRIGGER", "EVENT"} {
		if !slices.Contains(global, privilege) && !slices.Contains(global, "ALL PRIVILEGES") {
			missing = append(missing, privilege)
		}
	}
	if err == nil && missing != nil {
		s.Terminal.Notice("the account lacks %s on *.*: tables, triggers and events that it cannot see are not in the snapshot", strings.Join(missing, ", "))
	}
	return err
}
