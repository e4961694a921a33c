package filter

import (
	"fmt"

	"github.com/mysql-relay/relay/filter/statement"
)

// judgement is what becomes of a statement.
type judgement struct {
	send   bool
	edited []byte // nil if the text stays as it is
	// difference says where mode "mysql" decided otherwise than "safe" would.
	difference string
}

// judge decides on a statement. passing says that the operator lets obstacles through.
func (f *Filter) judge(s *statement.Statement, passing bool) (j judgement, blocked *obstacle) {
	sent, blocked := f.names.safeStatement(s)
	if f.mode == MySQL {
		sent, j.difference, blocked = f.judgeNatively(s, sent, blocked)
	}
	if blocked == nil && sent != nil {
		blocked = f.restrictions.checkStatement(sent)
	}
	switch {
	case blocked != nil && !passing:
		return j, blocked
	case blocked != nil:
		sent = s
	case sent == nil:
		return j, nil
	}
	text := sent.String()
	if f.mode == Safe && len(f.names.renames) > 0 {
		switch renamed, err := sent.RenameDatabases(f.Rename); {
		case err == nil:
			text = renamed
		case !passing:
			return j, passable("rewrite_db cannot be applied to a statement (%s): %v", s.Verb, err)
		}
	}
	if j.send = true; text != s.String() {
		j.edited = []byte(text)
	}
	return j, nil
}

// judgeNatively decides as a replica would, and says how the safe verdict differs.
func (f *Filter) judgeNatively(s, safe *statement.Statement, unsafe *obstacle) (sent *statement.Statement, differs string, blocked *obstacle) {
	v, blocked := f.names.nativeStatement(s, s.DefaultDatabase())
	if blocked != nil {
		return nil, "", blocked
	}
	if v.keep {
		sent = s
	}
	var safeWould string
	switch {
	case unsafe != nil:
		safeWould = "stop: " + unsafe.Error()
	case safe == nil && sent != nil:
		safeWould = "drop it"
	case safe != sent:
		safeWould = "send what is kept of it"
	case sent == nil || len(f.names.renames) == 0:
		return sent, "", nil
	default:
		if text, _ := s.RenameDatabases(f.Rename); text == s.String() {
			return sent, "", nil
		}
		safeWould = "apply rewrite_db to its text"
	}
	return sent, difference(v.keep, fmt.Sprint(s.Verb, " ", allWrites(s)), safeWould), nil
}

func difference(sent bool, what, safeWould string) string {
	did := "dropped"
	if sent {
		did = "sent"
	}
	return fmt.Sprintf(`%s %s, where mode "safe" would %s`, did, what, safeWould)
}
