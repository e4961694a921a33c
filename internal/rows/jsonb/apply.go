package jsonb

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/mysql-relay/relay/internal/rows"
)

var errPath = errors.New("a partial JSON update does not fit its document")

// Apply returns the document that the diffs of a partial update make of doc.
func Apply(doc, diffs []byte) ([]byte, error) {
	parsed, err := Parse(doc)
	if err != nil {
		return nil, err
	}
	var root any = parsed
	for diff, err := range rows.Diffs(diffs) {
		if err != nil {
			return nil, err
		}
		value, err := Parse(diff.Value)
		if err != nil {
			return nil, err
		}
		if len(diff.Path) == 0 || diff.Path[0] != '$' {
			return nil, errPath
		}
		if root, err = change(root, string(diff.Path[1:]), diff.Op, value); err != nil {
			return nil, err
		}
	}
	code, out := appendValue([]byte{0}, root)
	out[0] = code
	return out, nil
}

// pathLeg matches ."quoted", .bare, [n] and [last-n], as MySQL prints them.
var pathLeg = regexp.MustCompile(`^(?:\.("(?:[^"\\]|\\.)*")|\.([^.\["]+)|\[(\d{1,9})\]|\[(last)(?:-(\d{1,9}))?\])`)

// change returns node with the operation done at the end of path.
func change(node any, path string, op rows.DiffOp, value Value) (_ any, err error) {
	if path == "" && op == rows.DiffReplace {
		return value, nil
	}
	leg := pathLeg.FindStringSubmatch(path)
	if leg == nil {
		return nil, errPath
	}
	rest, isMember := path[len(leg[0]):], path[0] == '.'
	switch container := unfold(node).(type) {
	case map[string]any:
		key := leg[2]
		if leg[1] != "" {
			err = json.Unmarshal([]byte(leg[1]), &key)
		}
		member, found := container[key]
		switch {
		case err != nil || !isMember || found == (rest == "" && op == rows.DiffInsert):
			return nil, errPath
		case !found:
			container[key] = value
		case rest == "" && op == rows.DiffRemove:
			delete(container, key)
		default:
			container[key], err = change(member, rest, op, value)
		}
		return container, err
	case []any:
		i, _ := strconv.Atoi(leg[3] + leg[5]) // 0 for [last]
		if leg[4] != "" {
			i = len(container) - 1 - i
		}
		switch {
		case !isMember && rest == "" && op == rows.DiffInsert:
			return slices.Insert(container, min(max(i, 0), len(container)), any(value)), nil
		case isMember || i < 0 || i >= len(container):
			return nil, errPath
		case rest == "" && op == rows.DiffRemove:
			return slices.Delete(container, i, i+1), nil
		}
		container[i], err = change(container[i], rest, op, value)
		return container, err
	}
	return nil, errPath
}

// unfold turns a stored container into a map or a slice of Values.
func unfold(node any) any {
	switch v, _ := node.(Value); v.Kind {
	case Object:
		members := make(map[string]any, v.Len())
		for i := range v.Len() {
			key, member := v.At(i)
			members[string(key)] = member
		}
		return members
	case Array:
		elements := make([]any, v.Len())
		for i := range elements {
			_, elements[i] = v.At(i)
		}
		return elements
	}
	return node
}

// appendStored is appendValue for a part of a stored document.
func appendStored(dst []byte, v Value) (code byte, out []byte) {
	switch v.Kind {
	case Null:
		return appendValue(dst, nil)
	case True, False:
		return appendValue(dst, v.Kind == True)
	case Object, Array:
		return appendValue(dst, unfold(v))
	case Int:
		return int64Code, binary.LittleEndian.AppendUint64(dst, uint64(v.Int()))
	case Uint:
		return uint64Code, binary.LittleEndian.AppendUint64(dst, v.Uint())
	case Double:
		return doubleCode, binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float()))
	case String:
		return appendValue(dst, string(v.Data))
	}
	return opaqueCode, append(binary.AppendUvarint(append(dst, byte(v.SQLType)), uint64(len(v.Data))), v.Data...)
}
