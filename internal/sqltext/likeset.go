package sqltext

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"
)

// LikeSet is many LIKE patterns. Finding those that match a text takes about as
// long for thousands as for one.
type LikeSet struct {
	// Sorted, the patterns are a trie: those that share a start stand together.
	patterns []pattern
	byBytes  bool
}

// pattern is one without escapes, whose wildcards are bytes that UTF-8 never uses.
type pattern struct {
	steps string
	index int
}

const anyOne, anyRun = 0xFE, 0xFF

// NewLikeSet compiles patterns in UTF-8. They match as for [Like], except that
// if byBytes is set, _ is one byte.
func NewLikeSet(patterns []string, byBytes bool) *LikeSet {
	s := &LikeSet{byBytes: byBytes}
	var steps []byte
	for index, text := range patterns {
		steps = steps[:0]
		for i := 0; i < len(text); i++ {
			switch c := text[i]; {
			case c == '%':
				steps = append(steps, anyRun)
			case c == '_':
				steps = append(steps, anyOne)
			case c == '\\' && i+1 < len(text):
				i++
				fallthrough
			default:
				steps = append(steps, text[i])
			}
		}
		s.patterns = append(s.patterns, pattern{string(steps), index})
	}
	slices.SortFunc(s.patterns, func(a, b pattern) int { return cmp.Or(strings.Compare(a.steps, b.steps), a.index-b.index) })
	return s
}

// AppendMatches appends the indexes of the patterns that match text, in order.
func (s *LikeSet) AppendMatches(found []int, text string) []int {
	return s.search(found, text, noSlips)
}

// AppendNearMatches also takes in the patterns that would match but for one slip
// of the keys in a word of four letters or more: a letter too many, too few,
// wrong, or swapped with the next. Only a to z and _ can be slips.
func (s *LikeSet) AppendNearMatches(found []int, text string) []int {
	return s.search(found, text, maySlip)
}

const minSlipWord = 4

// slip is the offset in a pattern at which a search has overlooked a mistake, or one of these.
type slip int

const noSlips, maySlip slip = -2, -1

// search is the state of one look through the trie.
type search struct {
	byBytes bool
	found   []int
	tried   []attempt
}

// attempt says that what follows some % was tried on every ending of up to so many bytes.
type attempt struct {
	first, depth int
	slip         slip
	length       int
}

func (s *LikeSet) search(found []int, text string, at slip) []int {
	q, start := search{byBytes: s.byBytes, found: found}, len(found)
	if q.walk(s.patterns, 0, text, at); len(q.found) <= start+1 {
		return q.found
	}
	slices.Sort(q.found[start:])
	return q.found[:start+len(slices.Compact(q.found[start:]))]
}

// from counts the patterns that end at depth, or whose step there is below step.
func from(patterns []pattern, depth, step int) int {
	reached := func(i int) bool { return len(patterns[i].steps) > depth && int(patterns[i].steps[depth]) >= step }
	switch {
	case len(patterns) == 0 || reached(0):
		return 0
	case !reached(len(patterns) - 1):
		return len(patterns)
	}
	return sort.Search(len(patterns), reached)
}

// narrow returns the patterns whose step at depth is c.
func narrow(patterns []pattern, depth int, c byte) []pattern {
	patterns = patterns[from(patterns, depth, int(c)):]
	return patterns[:from(patterns, depth, int(c)+1)]
}

// walk matches text against what follows the first depth steps, which all the patterns share.
func (q *search) walk(patterns []pattern, depth int, text string, at slip) {
	for ; len(patterns) > 0; depth++ {
		if at == maySlip {
			q.slip(patterns, depth, text)
		}
		if last := patterns[len(patterns)-1].steps; len(last) > depth && last[depth] >= anyOne {
			q.wildcards(patterns[from(patterns, depth, anyOne):], depth, text, at)
		}
		if text == "" {
			q.report(patterns[:from(patterns, depth, 0)], at)
			return
		}
		patterns, text = narrow(patterns, depth, text[0]), text[1:]
	}
}

func (q *search) wildcards(patterns []pattern, depth int, text string, at slip) {
	ones := from(patterns, depth, anyRun)
	if text != "" {
		q.walk(patterns[:ones], depth+1, text[q.charSize(text):], at)
	}
	runs := patterns[ones:]
	ended := from(runs, depth+1, 0)
	q.report(runs[:ended], at)
	if runs = runs[ended:]; len(runs) == 0 {
		return
	}
	// Trying nothing twice keeps the time from growing with the power of the number of %.
	for _, a := range q.tried {
		if a.first == runs[0].index && a.depth == depth && a.slip == at && a.length >= len(text) {
			return
		}
	}
	q.tried = append(q.tried, attempt{runs[0].index, depth, at, len(text)})
	for q.walk(runs, depth+1, text, at); text != ""; q.walk(runs, depth+1, text, at) {
		text = text[q.charSize(text):]
	}
}

func (q *search) charSize(text string) int {
	if q.byBytes {
		return 1
	}
	_, size := utf8.DecodeRuneInString(text)
	return size
}

// slip goes on as if the patterns had a mistake at depth.
func (q *search) slip(patterns []pattern, depth int, text string) {
	if len(patterns) == 1 && wordAround(patterns[0].steps, depth) < minSlipWord {
		return
	}
	at, typed := slip(depth), text != "" && maySlipOn(text[0])
	if typed {
		q.walk(patterns, depth, text[1:], at)
		if len(text) > 1 && maySlipOn(text[1]) {
			q.walk(narrow(narrow(patterns, depth, text[1]), depth+1, text[0]), depth+2, text[2:], at)
		}
	}
	for rest := patterns[from(patterns, depth, '_'):]; len(rest) > 0; {
		step := rest[0].steps[depth]
		branch := narrow(rest, depth, step)
		if rest = rest[len(branch):]; maySlipOn(step) || step == anyOne {
			if q.walk(branch, depth+1, text, at); typed && step != text[0] {
				q.walk(branch, depth+1, text[1:], at)
			}
		}
	}
}

func isSmallLetter(c byte) bool { return c >= 'a' && c <= 'z' }

func maySlipOn(c byte) bool { return isSmallLetter(c) || c == '_' }

// wordAround counts the letters on both sides of an offset.
func wordAround(steps string, offset int) int {
	start, end := offset, offset
	for start > 0 && isSmallLetter(steps[start-1]) {
		start--
	}
	for end < len(steps) && isSmallLetter(steps[end]) {
		end++
	}
	return end - start
}

func (q *search) report(patterns []pattern, at slip) {
	for _, p := range patterns {
		if at < 0 || wordAround(p.steps, int(at)) >= minSlipWord {
			q.found = append(q.found, p.index)
		}
	}
}
