package statement

import (
	"errors"
	"strings"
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
