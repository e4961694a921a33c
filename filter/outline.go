package filter

import (
	"unsafe"

	"github.com/mysql-relay/relay/internal/sqltext"
)

// An application runs the same few statements over and over, with other
// constants. What a filter makes of a statement depends only on its outline, so
// it is worked out once for each.

// maxOutline is the size of the longest outline that is remembered, and
// maxOutlined that of the longest text that could well have so short a one.
const maxOutline, maxOutlined = 2 << 10, 16 << 10

// maxOutlines is how many a filter remembers.
const maxOutlines = 1 << 10

// outline is a statement without its constants and comments.
type outline struct {
	key  []byte         // the session's key, then the outline
	gaps []sqltext.Span // where in the text they were
	text []byte         // for a knownChange to edit in
}

// draw reports whether the text has an outline worth remembering.
func (o *outline) draw(s *session, text []byte) (ok bool) {
	if len(text) > maxOutlined {
		return false
	}
	l := s.lexer(unsafe.String(unsafe.SliceData(text), len(text))) //nolint:gosec // nothing keeps the string
	o.key, o.gaps, ok = l.AppendOutline(append(o.key[:0], s.key...), o.gaps[:0])
	return ok && len(o.key) <= maxOutline
}

// knownChange is the judgement on all changes of one outline.
type knownChange struct {
	send       bool
	difference string
	// around is the edited text, if any, cut into what lies around the gaps.
	around []string
}

// remember keeps the judgement on the statement in r.outline.
func (r *Rewriter) remember(j judgement) {
	known := &knownChange{send: j.send, difference: j.difference}
	if j.edited != nil {
		l := r.session.lexer(string(j.edited))
		_, gaps, ok := l.AppendOutline(nil, nil)
		if !ok || len(gaps) != len(r.outline.gaps) {
			return
		}
		from := 0
		for _, gap := range append(gaps, sqltext.Span{Start: len(j.edited)}) {
			known.around, from = append(known.around, string(j.edited[from:gap.Start])), gap.End
		}
	}
	r.filter.changes.put(r.outline.key, known, maxOutlines)
}

// edit returns the edited form of the text that o was drawn of, or nil if it needs none.
func (k *knownChange) edit(o *outline, text []byte) []byte {
	if k.around == nil {
		return nil
	}
	o.text = append(o.text[:0], k.around[0]...)
	for i, gap := range o.gaps {
		o.text = append(append(o.text, text[gap.Start:gap.End]...), k.around[i+1]...)
	}
	return o.text
}
