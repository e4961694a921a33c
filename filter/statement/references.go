package statement

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/mysql-relay/relay/internal/sqltext"
)

// reference is one entry in a list of tables, such as a FROM clause.
type reference struct {
	Name
	alias string // the table's name, if none is given
	// derived marks a subquery, table function or common table expression.
	derived bool
	// outer marks the tables of the statement itself, outside any subquery.
	outer bool
}

// scope is the state of the scan at one depth of parentheses.
type scope struct {
	query     bool // FROM starts a list here, unlike in TRIM(x FROM y)
	deleting  bool // USING starts a list here, unlike in CONVERT(x USING y)
	list      bool // a comma precedes a table
	wantTable bool
	with      bool // a comma precedes a common table expression
	subquery  bool
	// common names the common table expressions that are visible from here on.
	common []string
	// defining is the expression being read, which cannot see its own name
	// unless the clause is recursive.
	defining  string
	recursive bool
}

// referenceScan finds every place where a statement, or the body of a
// routine, names a table.
type referenceScan struct {
	parser
	scope
	enclosing []scope
	found     []reference
}

// references returns what a scan finds. Callers must not change it.
func (s *Statement) references() ([]reference, error) {
	if !s.scanned.done {
		scan := referenceScan{parser: s.reparse(), found: make([]reference, 0, 2)}
		scan.Pos = s.serverWritten.End // up to there the character set may be another
		scan.run()
		s.scanned.done, s.scanned.found, s.scanned.err = true, scan.found, scan.Err
	}
	return s.scanned.found, s.scanned.err
}

func (s *referenceScan) run() {
	for previous, mayEnd := ";", s.Kind == Change; ; {
		if s.wantTable && s.tableReference() {
			previous = ""
			continue
		}
		t := s.Next()
		if t.Kind == sqltext.EndOfText {
			return
		}
		if t.Key != "" && (previous != "." || t.Kind == sqltext.Symbol) {
			// Past its list of tables, a change names others only in a subquery.
			pastTables := len(s.enclosing) == 0 && (s.list || !s.query) && (t.Key == "SET" || t.Key == "WHERE" || t.Key == "VALUES")
			if mayEnd && pastTables {
				if mayEnd = false; !mayHoldSubquery(s.Text[s.Pos:]) {
					return
				}
			}
			s.syntax(previous, t.Key)
		}
		previous = t.Key
	}
}

// mayHoldSubquery looks for SELECT or TABLE, many times faster than a lexer
// would: eight bytes at a time, for the LE that both have.
func mayHoldSubquery(text string) bool {
	const ones, highBits, small = 0x0101010101010101, 0x8080808080808080, 0x2020202020202020
	for i := 2; i+1 < len(text); i++ {
		for ; i+9 <= len(text); i += 8 {
			nine := []byte(text[i : i+9])
			differs := (binary.LittleEndian.Uint64(nine) | small ^ 'l'*ones) | (binary.LittleEndian.Uint64(nine[1:]) | small ^ 'e'*ones)
			if zeros := (differs - ones) &^ differs & highBits; zeros != 0 {
				i += bits.TrailingZeros64(zeros) / 8
				break
			}
		}
		if i+1 < len(text) && text[i]|0x20 == 'l' && text[i+1]|0x20 == 'e' &&
			(strings.EqualFold(text[i-2:min(i+4, len(text))], "SELECT") || i > 2 && strings.EqualFold(text[i-3:i], "TAB")) {
			return true
		}
	}
	return false
}

func (s *referenceScan) syntax(previous, key string) {
	switch key {
	case "(":
		amongValues := !s.list && !s.with && !s.wantTable
		if s.open(); amongValues {
			s.SkipValues()
		}
	case ")":
		s.close()
	case ",":
		s.wantTable = s.list
		if s.with {
			s.commonTable()
		}
	case ";":
		s.scope = scope{}
	case "SELECT":
		s.query, s.subquery, s.list, s.with = true, true, false, false
	case "WITH":
		s.recursive = s.Accept("RECURSIVE")
		s.commonTable()
	case "FROM", "USING":
		if s.Accept("FIRST", "OVER") || s.Accept("FIRST", "RESPECT", "NULLS") {
			return // it belongs to NTH_VALUE
		}
		if key == "FROM" && s.query || key == "USING" && s.deleting && s.Peek().Key != "(" {
			s.startList()
		}
	case "JOIN", "STRAIGHT_JOIN":
		s.wantTable = s.list
	case "WHERE", "SET", "GROUP", "HAVING", "ORDER", "LIMIT", "WINDOW", "UNION", "FOR", "INTO", "VALUES":
		s.list, s.deleting = false, false
	default:
		s.verb(previous, key)
	}
}

// verb handles the keywords that a table follows directly.
func (s *referenceScan) verb(previous, key string) {
	switch key {
	case "UPDATE", "DELETE":
		s.list, s.with = false, false
		if slices.Contains([]string{"KEY", "FOR", "ON"}, previous) || s.Peek().Key == "ON" {
			return // not a statement
		}
		s.SkipAll("LOW_PRIORITY", "QUICK", "IGNORE")
		if s.query, s.deleting = key == "DELETE", key == "DELETE"; key == "UPDATE" {
			s.startList()
		} else if s.Peek().Key != "FROM" {
			s.targets()
		} else {
			s.targetsBeforeUsing()
		}
	case "INSERT", "REPLACE":
		if previous != "OR" && !slices.Contains([]string{"(", "ON"}, s.Peek().Key) {
			s.SkipAll("LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO")
			s.single()
		}
	case "REFERENCES":
		if s.single(); s.columns > 0 && len(s.found) > 0 && !s.found[len(s.found)-1].Qualified {
			s.found[len(s.found)-1].Database = s.Writes[0].Database // not the default one
		}
	case "OF": // FOR UPDATE OF
		if previous == "UPDATE" || previous == "SHARE" {
			s.targets()
		}
	case "TABLE", "TRUNCATE":
		if key != "TRUNCATE" || previous == ";" { // elsewhere it is a name: the word is not reserved
			s.Accept("TABLE")
			_ = s.Accept("IF", "EXISTS") || s.Accept("IF", "NOT", "EXISTS")
			s.single()
			if s.Accept("(", "LIKE") {
				s.open()
				s.single()
			} else if s.Accept("LIKE") {
				s.single()
			}
		}
		takesList := slices.Contains([]string{"DROP", "TEMPORARY", "RENAME", "ANALYZE", "OPTIMIZE"}, previous)
		for takesList && s.AcceptAny(",", "TO") {
			s.single()
		}
	}
}

// targets reads a list such as that before the FROM of a multi-table DELETE. A
// bare name there is an alias; FROM names its table again.
func (s *referenceScan) targets() {
	for more := true; more && s.Peek().IsName(); more = s.Accept(",") {
		if ref := s.reference(); ref.Qualified {
			s.found = append(s.found, ref)
		}
		s.Accept(".", "*")
	}
}

// targetsBeforeUsing reads the first list of a DELETE FROM ... USING, if it is one.
func (s *referenceScan) targetsBeforeUsing() {
	start, found := s.Lexer, len(s.found)
	s.Next()
	if s.targets(); s.Peek().Key != "USING" {
		s.Lexer, s.found = start, s.found[:found]
	}
}

func (s *referenceScan) startList() { s.list, s.wantTable = true, true }

func (s *referenceScan) open() {
	inner := scope{subquery: s.subquery || !s.wantTable, common: s.common}
	if s.wantTable {
		if slices.Contains([]string{"SELECT", "WITH", "VALUES", "TABLE"}, s.Peek().Key) {
			s.found = append(s.found, reference{derived: true, outer: !s.subquery})
			inner.subquery = true
		} else {
			inner.list, inner.wantTable = true, true // a nested join
		}
	}
	s.wantTable = false
	s.enclosing = append(s.enclosing, s.scope)
	s.scope = inner
}

func (s *referenceScan) close() {
	last := len(s.enclosing) - 1
	if last < 0 {
		return
	}
	s.scope, s.enclosing = s.enclosing[last], s.enclosing[:last]
	if s.defining != "" {
		s.common, s.defining = append(slices.Clip(s.common), s.defining), ""
	}
}

// commonTable reads "name [(columns)] AS", if that is what follows.
func (s *referenceScan) commonTable() {
	ahead := s.Lexer
	t := ahead.Next()
	ahead.SkipGroup()
	if s.with = t.IsName() && ahead.Accept("AS") && ahead.Peek().Key == "("; !s.with {
		return
	}
	s.Lexer = ahead
	if s.defining = s.Identifier(t); s.recursive {
		s.common = append(slices.Clip(s.common), s.defining)
	}
}

// single reads a table that takes no alias.
func (s *referenceScan) single() {
	if s.Peek().IsName() {
		s.found = append(s.found, s.reference())
	}
}

func (s *referenceScan) reference() reference {
	name := s.name()
	return reference{
		Name: name, alias: name.Object, outer: !s.subquery,
		derived: !name.Qualified && slices.Contains(s.common, name.Object),
	}
}

// tableReference reads a table with its alias and hints, if one comes next.
func (s *referenceScan) tableReference() bool {
	if s.Accept("LATERAL") || s.Accept("{", "OJ") {
		return true
	}
	first := s.Peek()
	if first.Key == "(" {
		return false
	}
	if s.wantTable = false; !first.IsName() && first.Key != "." || first.Key == "DUAL" {
		return false
	}
	ref := s.reference()
	ref.derived = ref.derived || first.Key == "JSON_TABLE"
	s.Accept(".", "*")
	if s.Accept("PARTITION") {
		s.SkipGroup()
	}
	if explicit, t := s.Accept("AS"), s.Peek(); t.IsName() && (explicit || !followsTable[t.Key]) {
		ref.alias = s.Identifier(s.Next())
	}
	for s.AcceptAny("USE", "FORCE", "IGNORE") {
		s.SkipTo("(")
		s.SkipTo(")")
	}
	s.found = append(s.found, ref)
	return true
}

// followsTable holds the keywords that may stand where an alias could.
var followsTable = func() map[string]bool {
	set := map[string]bool{}
	for key := range strings.FieldsSeq(`CROSS EXCEPT FOR FORCE GROUP HAVING IGNORE INNER INTERSECT INTO JOIN LEFT
		LIMIT LOCK NATURAL ON ORDER PROCEDURE RIGHT SET STRAIGHT_JOIN UNION USE USING WHERE WINDOW WITH`) {
		set[key] = true
	}
	return set
}()
