package conf

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"
)

// scanner walks a TOML document beside the type of Config. The decoder alone
// would stop at the first mistake, speak of Go types, and forget the lines
// that later checks need.
type scanner struct {
	*checker

	parser unstable.Parser
	// offset and line are the last place looked up. Keys come in order, so
	// counting from there keeps the scan linear.
	offset, line int
	tables       map[string]int // how often each [[table]] has appeared
}

// slot is a dotted key and the type that Config has for it, nil if unknown.
type slot struct {
	key string
	typ reflect.Type
}

// scan notes the line of every key, and reports syntax errors, unknown keys
// and values of the wrong type.
func (c *checker) scan(text []byte) {
	s := &scanner{checker: c, line: 1, tables: map[string]int{}}
	s.parser.Reset(text)
	root := slot{typ: reflect.TypeFor[Config]()}
	table := root
	for s.parser.NextExpression() && len(c.problems) < maxProblems {
		if node := s.parser.Expression(); node.Kind == unstable.KeyValue {
			s.value(s.descend(table, node), node.Value())
		} else {
			table = s.header(s.descend(root, node), node.Kind)
		}
	}
	if bad, ok := errors.AsType[*unstable.ParserError](s.parser.Error()); ok {
		s.syntaxError(bad)
	} else if s.parser.Error() != nil {
		c.add(fmt.Errorf("%s: %w", c.file, s.parser.Error()))
	}
}

// syntaxError never quotes the line, which may hold a password.
func (s *scanner) syntaxError(bad *unstable.ParserError) {
	text := s.parser.Data()
	offset := len(text)
	if len(bad.Highlight) > 0 {
		offset = int(s.parser.Range(bad.Highlight).Offset)
	}
	line, _, _ := bytes.Cut(text[bytes.LastIndexByte(text[:offset], '\n')+1:], []byte("\n"))
	mend := `write [table] or key = value, with text in quotes: user = "repl"`
	switch {
	case !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0:
		mend = "save the file as UTF-8"
	case bytes.ContainsRune(bytes.TrimSuffix(line, []byte("\r")), '\r'):
		mend = "save the file with LF or CRLF line ends"
	case bytes.ContainsAny(line, "“”‘’"):
		mend = "replace the curly quotes with straight ones"
	case bytes.ContainsRune(line, '\u00a0'):
		mend = "replace the no-break space with a plain one"
	case bytes.ContainsRune(line, '\\'):
		mend = "put text that holds a backslash in 'single quotes'"
	}
	s.add(fmt.Errorf("%s: not valid TOML (%s); %s", s.place(offset), bad.Message, mend))
}

func (s *scanner) place(offset int) string {
	if offset > s.offset {
		s.line += bytes.Count(s.parser.Data()[s.offset:offset], []byte("\n"))
		s.offset = offset
	}
	return s.file + ":" + strconv.Itoa(s.line)
}

// descend follows the dotted key of node, starting from a table.
func (s *scanner) descend(at slot, node *unstable.Node) slot {
	for parts := node.Key(); parts.Next() && at.typ != nil; {
		name := string(parts.Node().Data)
		next := slot{key: strings.TrimPrefix(at.key+"."+name, ".")}
		if place := s.place(int(parts.Node().Raw.Offset)); s.places[next.key] == "" {
			s.places[next.key] = place
		}
		switch {
		case !isTable(at.typ):
			s.fail(at.key, "must be %s, not a table", describe(at.typ))
		case at.typ.Kind() == reflect.Map:
			next.typ = at.typ.Elem()
		default:
			keys := keysOf(at.typ)
			if next.typ = keys[name]; next.typ == nil {
				s.fail(next.key, "unknown key; %s", mendKey(name, keys))
			}
		}
		at = next
	}
	return at
}

// header checks a [table] or [[table]] line and returns where its keys go.
func (s *scanner) header(at slot, kind unstable.Kind) slot {
	switch {
	case at.typ == nil, kind == unstable.Table && isTable(at.typ):
		return at
	case kind == unstable.ArrayTable && at.typ.Kind() == reflect.Slice && isTable(at.typ.Elem()):
		element := at.element(s.tables[at.key])
		s.tables[at.key]++
		s.places[element.key] = s.place(s.offset)
		return element
	case isTable(at.typ):
		s.fail(at.key, "takes single brackets: [%s]", at.key)
	default:
		s.fail(at.key, "must be %s, not a table", describe(at.typ))
	}
	return slot{}
}

func (at slot) element(i int) slot { return slot{at.key + "." + strconv.Itoa(i), at.typ.Elem()} }

func (s *scanner) value(at slot, node *unstable.Node) {
	if at.typ == nil {
		return
	}
	parser, fromText := reflect.TypeAssert[encoding.TextUnmarshaler](reflect.New(at.typ))
	switch kind := at.typ.Kind(); {
	case fromText && node.Kind == unstable.String:
		if err := parser.UnmarshalText(node.Data); err != nil {
			s.fail(at.key, "%v", err)
		}
	case isTable(at.typ) && node.Kind == unstable.InlineTable:
		for pairs := node.Children(); pairs.Next(); {
			s.value(s.descend(at, pairs.Node()), pairs.Node().Value())
		}
	case kind == reflect.Slice && node.Kind == unstable.Array:
		for i, items := 0, node.Children(); items.Next(); i++ {
			element := at.element(i)
			s.places[element.key] = s.place(int(items.Node().Raw.Offset))
			s.value(element, items.Node())
		}
	case !fromText && isNumber(at.typ) && node.Kind == unstable.Integer:
		if _, err := strconv.ParseUint(strings.TrimPrefix(string(node.Data), "+"), 0, at.typ.Bits()); err != nil {
			s.fail(at.key, "must be between 0 and %d", ^uint64(0)>>(64-at.typ.Bits()))
		}
	case kind == reflect.Interface,
		kind == reflect.String && node.Kind == unstable.String,
		kind == reflect.Bool && node.Kind == unstable.Bool:
	default:
		s.fail(at.key, "must be %s", describe(at.typ))
	}
}

func isNumber(t reflect.Type) bool { return t.Kind() >= reflect.Int && t.Kind() <= reflect.Uint64 }

func isTable(t reflect.Type) bool {
	parsesText := reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	return t.Kind() == reflect.Map || t.Kind() == reflect.Struct && !parsesText
}

// keysOf returns the keys of a struct's table, with their types.
func keysOf(t reflect.Type) map[string]reflect.Type {
	keys := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		if name := field.Tag.Get("toml"); name != "" && name != "-" {
			if keys[name] = field.Type; field.Type.Kind() == reflect.Pointer {
				keys[name] = field.Type.Elem()
			}
		}
	}
	return keys
}

// mendKey says what an unknown key among keys may have meant: a key of another
// table, or a near spelling.
func mendKey(name string, keys map[string]reflect.Type) string {
	top := keysOf(reflect.TypeFor[Config]())
	if t := top[name]; t != nil && !isTable(t) {
		return "move it to the top of the file, above the first [table]"
	}
	var homes []string
	for _, table := range slices.Sorted(maps.Keys(top)) {
		t := top[table]
		if t.Kind() == reflect.Map {
			t, table = t.Elem(), table+".NAME"
		}
		if t.Kind() == reflect.Struct && keysOf(t)[name] != nil {
			homes = append(homes, "["+table+"]")
		}
	}
	if len(homes) > 0 {
		return "it belongs under " + strings.Join(homes, " or ")
	}
	return suggest(name, slices.Collect(maps.Keys(keys)))
}

func describe(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[Duration]():
		return `a duration in quotes, such as "30d" or "1s"`
	case t == reflect.TypeFor[Size]():
		return `a size in quotes, such as "100GiB"`
	case isTable(t):
		return "a table; put its keys under a [header] of that name, or in { braces }"
	case isNumber(t):
		return "a whole number, without quotes"
	case t.Kind() == reflect.Bool:
		return "true or false, without quotes"
	case t.Kind() == reflect.Slice:
		return `a list in brackets, such as ["a", "b"]`
	default:
		return "text in quotes"
	}
}
