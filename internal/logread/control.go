package logread

import "bytes"

// Control is a statement that steers a transaction. The server writes these
// itself, always in the same spelling.
type Control uint8

// The kinds of control.
const (
	NoControl Control = iota
	Begin
	Commit
	Rollback
	Savepoint
	RollbackTo
	XAStart
	XAEnd
	XACommit
	XARollback
)

// controlWords lists the spellings. Those that end in a space take a name.
var controlWords = [...]string{
	Begin: "BEGIN", Commit: "COMMIT", Rollback: "ROLLBACK", Savepoint: "SAVEPOINT ", RollbackTo: "ROLLBACK TO ",
	XAStart: "XA START ", XAEnd: "XA END ", XACommit: "XA COMMIT ", XARollback: "XA ROLLBACK ",
}

func controlOf(text []byte) (control Control, name []byte) {
	for control := Begin; control <= XARollback && len(text) > 0; control++ {
		words := controlWords[control]
		if text[0] != words[0] {
			continue
		}
		if name, found := bytes.CutPrefix(text, []byte(words)); found && (len(name) > 0) == (words[len(words)-1] == ' ') {
			return control, name
		}
	}
	return NoControl, nil
}
