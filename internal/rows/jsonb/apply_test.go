package jsonb

import (
	"testing"

	"github.com/mysql-relay/relay/internal/rows"
)

const applyDoc = `{"a": [1, {}, 2.50], "b c": {"d": true}}`

var applyCases = []struct {
	op         rows.DiffOp
	path, want string
}{
	{rows.DiffReplace, `$.a[last]`, `{"a": [1, {}, "x"], "b c": {"d": true}}`},
	{rows.DiffReplace, `$."b c".d`, `{"a": [1, {}, 2.50], "b c": {"d": "x"}}`},
	{rows.DiffInsert, `$.a[1].e`, `{"a": [1, {"e": "x"}, 2.50], "b c": {"d": true}}`},
	{rows.DiffInsert, `$.a[9]`, `{"a": [1, {}, 2.50, "x"], "b c": {"d": true}}`},
	{rows.DiffRemove, `$.a[last-2]`, `{"a": [{}, 2.50], "b c": {"d": true}}`},
	{rows.DiffRemove, `$."b c".d`, `{"a": [1, {}, 2.50], "b c": {}}`},
	{rows.DiffReplace, `$.z`, ""},
	{rows.DiffInsert, `$.a`, ""},
	{rows.DiffRemove, `$.a.b`, ""},
}

func diffOf(op rows.DiffOp, path string) []byte {
	diff := append([]byte{byte(op), byte(len(path))}, path...)
	if op != rows.DiffRemove {
		diff = append(diff, 3, stringCode, 1, 'x')
	}
	return diff
}

func TestApply(t *testing.T) {
	doc, _ := Encode(nil, []byte(applyDoc))
	for _, tc := range applyCases {
		changed, err := Apply(doc, diffOf(tc.op, tc.path))
		root, _ := Parse(changed)
		if got := string(root.AppendText(nil)); (err != nil) != (tc.want == "") || err == nil && got != tc.want {
			t.Errorf("%v %s: got %s, %v", tc.op, tc.path, got, err)
		}
	}
}

func FuzzApply(f *testing.F) {
	doc, _ := Encode(nil, []byte(applyDoc))
	for _, tc := range applyCases {
		f.Add(doc, diffOf(tc.op, tc.path))
	}
	f.Fuzz(func(_ *testing.T, doc, diffs []byte) { _, _ = Apply(doc, diffs) })
}
