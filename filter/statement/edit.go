package statement

import (
	"errors"
	"slices"
	"strings"

	"github.com/mysql-relay/relay/internal/charset"
	"github.com/mysql-relay/relay/internal/sqltext"
)

// Cut returns the statement with only some items of its list. It needs an
// ItemSize, and one entry in keep for each item, at least one of them true.
func (s *Statement) Cut(keep []bool) (*Statement, error) {
	text := s.source.Text
	var items []string
	for i := range keep {
		if item := s.Writes[i*s.ItemSize:][:s.ItemSize]; keep[i] {
			items = append(items, text[item[0].Start:item[len(item)-1].End])
		}
	}
	start, end := s.Writes[0].Start, s.Writes[len(s.Writes)-1].End
	// What is removed might open or close a versioned comment.
	if list := text[start:end]; strings.Count(list, "/*") != strings.Count(list, "*/") {
		return nil, errors.New("a comment overlaps its list of names")
	}
	source := s.source
	source.Text = text[:start] + strings.Join(items, ",") + text[end:]
	return Parse(source), nil
}

// String returns the statement as it was given to Parse.
func (s *Statement) String() string { return s.source.Text }

// RenameDatabases returns the text with every database name in it passed
// through rename. Strings, and so dynamic SQL, are left alone.
func (s *Statement) RenameDatabases(rename func(database string) string) (string, error) {
	if s.databaseName.End == 0 && !strings.Contains(s.source.Text, ".") {
		return s.source.Text, nil
	}
	r := renamer{parser: s.reparse(), rename: rename}
	for previous := ""; ; {
		r.SkipBlanks()
		if r.Charset = s.source.Charset; r.Pos >= s.serverWritten.Start && r.Pos < s.serverWritten.End {
			r.Charset = charset.UTF8MB4
		}
		t := r.Next()
		if t.Kind == sqltext.EndOfText {
			break
		}
		if t.IsName() && previous != "." && (t.Span == s.databaseName || r.Peek().Key == ".") {
			r.qualifier(previous, t)
		}
		previous = t.Key
	}
	if r.copied == 0 {
		return r.Text, r.Err
	}
	r.out.WriteString(r.Text[r.copied:])
	return r.out.String(), r.Err
}

type renamer struct {
	parser
	rename func(string) string
	out    strings.Builder
	copied int // how much of the text out holds
}

// qualifier renames the name t, if it is that of a database.
func (r *renamer) qualifier(previous string, t sqltext.Token) {
	name := r.Identifier(t)
	renamed := r.rename(name)
	if renamed == name || t.Span != r.databaseName && !r.namesDatabase(previous, t, name) {
		return
	}
	quoted, err := r.Charset.Encode("`" + strings.ReplaceAll(renamed, "`", "``") + "`")
	if err != nil {
		r.Fail(err)
		return
	}
	r.out.WriteString(r.Text[r.copied:t.Start])
	r.out.WriteString(quoted)
	r.copied = t.End
}

// namesDatabase tells database.table from table.column, for the name t that a
// dot follows.
func (r *renamer) namesDatabase(previous string, t sqltext.Token, name string) bool {
	ahead := r.Lexer
	ahead.Next()
	second := ahead.Next()
	if second.Key != "*" && ahead.AcceptAny(".", "(") || previous == "CALL" {
		return true // database.table.column, or a routine
	}
	startsHere := func(n Name) bool { return n.Start == t.Start }
	if slices.ContainsFunc(r.Writes, startsHere) || slices.ContainsFunc(r.MayWrite, startsHere) {
		return true
	}
	// A trigger's rows are called OLD and NEW.
	isTable := r.Verb == "CREATE TRIGGER" && (strings.EqualFold(name, "OLD") || strings.EqualFold(name, "NEW"))
	tables, _ := r.references() // the renamer meets the same fault
	for _, ref := range tables {
		if startsHere(ref.Name) {
			return true
		}
		isTable = isTable || strings.EqualFold(ref.alias, name)
	}
	return !isTable
}
