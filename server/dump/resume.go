package dump

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/filter"
	"github.com/mysql-relay/relay/internal/binlog"
)

// alias is a file name under which a reader counts the bytes of one transaction.
type alias struct {
	file  string
	start binlog.Offset
	kind  aliasKind
}

// aliasKind is the end of an alias, which says what a reader there may hold.
type aliasKind string

const (
	aliasBody     aliasKind = ""       // never the transaction's last event
	aliasWhole    aliasKind = "~whole" // possibly all of it
	aliasRollback aliasKind = "~undo"  // a part, which it was being told to drop
)

var aliasName = regexp.MustCompile(`^(.+\.\d+)~(\d{1,18})(|~whole|~undo)$`)

func parseAlias(name string) (a alias, ok bool) {
	match := aliasName.FindStringSubmatch(name)
	if match == nil {
		return alias{}, false
	}
	start, err := strconv.ParseInt(match[2], 10, 64)
	return alias{match[1], binlog.Offset(start), aliasKind(match[3])}, err == nil
}

func (a alias) position() binlog.Position {
	return binlog.Position{File: fmt.Sprintf("%s~%d%s", a.file, a.start, a.kind), Offset: binlog.FirstOffset}
}

// admit prepares a request for a reader whose position may be a count of
// filtered bytes. The start of an alias becomes that of its transaction.
func (s *Sender) admit(req *Request) {
	if s.Filters == nil || req.ByGTID || req.Mirror != "" {
		return
	}
	req.asked = req.Start
	a, isAlias := parseAlias(req.Start.File)
	if isAlias {
		req.Start = binlog.Position{File: a.file, Offset: a.start}
	}
	req.counted = isAlias || s.Filters.filters(req.User) || s.Filters.ledger.get(req.ServerID) != nil
}

// begin sends the opening events and, to a reader that was cut off inside a
// filtered transaction, the rest of it.
func (st *stream) begin(ctx context.Context) error {
	f, err := st.userFilter(&st.req)
	if err == nil && st.req.Mirror != "" {
		err = st.introduce()
	}
	if err != nil {
		return err
	}
	if !st.req.counted {
		return st.openFile(true)
	}
	start, _, err := st.transactionAround()
	if err != nil {
		return err
	}
	asked := st.req.asked
	a, isAlias := parseAlias(asked.File)
	switch {
	case !isAlias && start == st.reader.Offset():
		return st.openFile(true)
	case start < st.reader.HeadEnd() || isAlias && (start != a.start || start == st.reader.Limit()):
		return fatal("bogus data in log event: %v is not the start of an event; SHOW BINLOG EVENTS lists the positions", asked)
	}
	st.nameFile()
	if asked.File, a.file = st.name, st.name; isAlias {
		asked.File = a.position().File
	}
	st.reader.SeekTo(start)
	st.layout.resuming, st.layout.resumeAt = true, asked
	if err := st.jumpTo(asked); err != nil {
		return err
	}
	return st.resume(ctx, f, a.kind)
}

// noRules stands in where the user's filter has been taken away.
var noRules, _ = filter.New("", filter.Rules{}, nil, false)

// resume finishes the transaction at which the log's reader stands, and of
// which the dump's reader holds a part.
func (st *stream) resume(ctx context.Context, f *filter.Filter, kind aliasKind) error {
	st.mark = st.Filters.ledger.get(st.req.ServerID)
	if st.use(ctx, f); f == nil {
		st.rewriter = noRules.NewRewriter()
		defer st.use(ctx, nil)
	}
	l, from := &st.layout, st.position()
	start := placeIn(st.reader.File(), from.Offset)
	same := kind != aliasRollback && st.mark.vouches(fingerprint(f), start)
	if !same && st.holdsOnlyGTID() {
		st.mark, same = st.Filters.ledger.note(st.req.ServerID, fingerprint(f), start, false), true
	}
	plan, err := st.plan()
	switch {
	case err != nil:
		return err
	case same && plan.Size <= math.MaxUint32: // beyond that, the count that was asked for may have wrapped
		if err := st.sendExactly(plan); err != nil || !l.resuming {
			return err
		}
		return fatal("bogus data in log event: %v is not a position in the filtered transaction that starts at %v", l.resumeAt, from)
	case kind == aliasWhole:
		return fatal("The replica may hold all or part of the transaction from %v to %d, under a filter that may have changed since. Let it apply what it has; then CHANGE REPLICATION SOURCE TO the end if Relay_Source_Log_File is %s, and else to the start",
			from, plan.End, l.resumeAt.File)
	case !plan.Atomic || !st.req.IsMysqld:
		return fatal("%v is inside a transaction, and the part before it may have been sent under another filter. Go back to its start: CHANGE REPLICATION SOURCE TO SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %d, once the replica has applied all before that",
			l.resumeAt, from.File, from.Offset)
	}
	return st.startOver(f, plan)
}

// holdsOnlyGTID reports whether the reader asked for the second event of the
// transaction. What it has so far is the same under any filter.
func (st *stream) holdsOnlyGTID() bool {
	first, err := st.reader.Peek()
	return err == nil && first.Kind().IsGTID() &&
		st.layout.resumeAt == binlog.Position{File: st.name, Offset: st.reader.Offset() + binlog.Offset(first.Size())}
}

// startOver has a replica roll back the part that it holds, and sends the
// transaction whole. A format description that is not artificial tells an
// applier that its source stopped in the middle of a transaction.
func (st *stream) startOver(f *filter.Filter, plan *filter.Plan) error {
	st.Filters.logger.Info("a replica is rolled back to the start of a transaction, since its filter may have changed",
		zap.String("user", st.req.User), zap.Stringer("from", st.layout.resumeAt))
	// Until the replica is past this transaction, there is no telling whether it has heard.
	st.mark = st.Filters.ledger.note(st.req.ServerID, fingerprint(f), placeIn(st.reader.File(), plan.End), true)
	st.layout.resuming = false
	err := st.jumpTo(alias{st.name, plan.Start, aliasRollback}.position())
	if err == nil {
		err = st.send(st.format.Restated(plan.Start))
	}
	if err == nil {
		err = st.jumpTo(binlog.Position{File: st.name, Offset: plan.Start})
	}
	if err != nil {
		return err
	}
	return st.sendPlanned(plan)
}
