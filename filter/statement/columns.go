package statement

import "github.com/mysql-relay/relay/internal/sqltext"

// ColumnFlow says that one column of a table gets its values from another: it
// is that column renamed, or is generated from it, or has it for a default.
type ColumnFlow struct {
	From, To string
	Kind     FlowKind
}

// FlowKind is a way in which a column gets another's values.
type FlowKind uint8

// The kinds of flow.
const (
	Renamed FlowKind = iota
	Generated
	Default
)

// ColumnFlows reads a CREATE TABLE or ALTER TABLE. Every name in the expression
// of a generated column or a default counts as a source, that of a function too.
func (s *Statement) ColumnFlows() (flows []ColumnFlow, err error) {
	if s.columns == 0 {
		return nil, nil
	}
	p := s.reparse()
	for p.Pos < s.columns && p.Err == nil {
		p.Next()
	}
	p.Accept("(")
	return p.columnClauses(), p.Err
}

func (p *parser) columnClauses() (flows []ColumnFlow) {
	for more := true; more; {
		renames := p.Accept("CHANGE") || p.Accept("RENAME", "COLUMN")
		p.AcceptAny("ADD", "MODIFY", "ALTER")
		p.Accept("COLUMN")
		if p.Accept("(") {
			flows = append(flows, p.columnClauses()...)
		}
		column := ""
		if p.Peek().IsName() {
			column = p.Identifier(p.Next())
		}
		if p.Accept("TO"); renames {
			from := column
			column = p.Identifier(p.Next())
			flows = append(flows, ColumnFlow{from, column, Renamed})
		}
		key := p.SkipTo("AS", "DEFAULT", ",", ")")
		for ; key == "AS" || key == "DEFAULT"; key = p.SkipTo("AS", "DEFAULT", ",", ")") {
			kind := Generated
			if key == "DEFAULT" {
				kind = Default
			}
			for _, from := range p.namesInGroup() {
				flows = append(flows, ColumnFlow{from, column, kind})
			}
		}
		more = key == ","
	}
	return flows
}

func (p *parser) namesInGroup() (names []string) {
	inside := p.Lexer
	for p.SkipGroup(); inside.Pos < p.Pos; {
		t := inside.Next()
		if t.Kind == sqltext.EndOfText {
			break
		}
		if t.IsName() {
			names = append(names, p.Identifier(t))
		}
	}
	return names
}
