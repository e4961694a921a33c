package dump

import (
	"testing"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/conf"
)

type caseSensitiveSource struct{ Source }

func (caseSensitiveSource) Variables() map[string]string {
	return map[string]string{"lower_case_table_names": "0"}
}

func TestUsersOfOneFilterShareIt(t *testing.T) {
	filters, err := NewFilters(&conf.Config{
		DataDir: t.TempDir(),
		Users:   map[string]conf.User{"ann": {Filter: "shop"}, "bob": {Filter: "shop"}, "cat": {Filter: "hr"}, "dan": {}},
		Filters: map[string]conf.Filter{"shop": {}, "hr": {}},
	}, caseSensitiveSource{}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	ann, _ := filters.Of("ann")
	for user, same := range map[string]bool{"bob": true, "cat": false, "dan": false} {
		if f, err := filters.Of(user); err != nil || (f == ann) != same || (f == nil) != (user == "dan") {
			t.Errorf("%s has filter %p, and ann %p (%v)", user, f, ann, err)
		}
	}
}
