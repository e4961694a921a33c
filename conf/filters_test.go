package conf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFilterKeys(t *testing.T) {
	const head = "[upstream]\naddresses = ['db']\nuser = 'u'\npassword = 'p'\n[users.a]\npassword = 'p'\n"
	t.Setenv("FILTER_TEST_KEY", "key")
	for text, want := range map[string]string{
		"filter = 'shop'\n[filters.shop]\nmask_key_env = 'FILTER_TEST_KEY'\n" +
			"masks = [{ table = 'a.t', column = 'c', with = 'hash' }, { table = 'a.t', column = 'd', value = 0 }]": "",
		"filter = 'shp'\n[filters.shop]": `:7: users.a.filter: there is no filter "shp"; did you mean "shop"?`,
		"filter = ''":                    ":7: users.a.filter: there is no filter",
		"[filters.f]\nrewrite_db = ['a->b']\ndo_db = [\n'c',\n'a']":        `:11: filters.f.do_db.1: "a" can never match`,
		"[filters.f]\n[[filters.f.rows]]\ntable = 'a.t'\nwhere = 'f(a)=1'": ":8: filters.f.rows.0: ",
		"[filters.f]\nmode = 'fast'":                                       ":8: filters.f.mode: ",
	} {
		path := filepath.Join(t.TempDir(), "relay.toml")
		if err := os.WriteFile(path, []byte(head+text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", text, err, want)
		}
	}
}
