package relaylog

import (
	"fmt"
	"strconv"
	"strings"
)

// checkName refuses a name from upstream that is not a plain file name.
func checkName(name string) error {
	if name == "" || len(name) > 200 || name[0] == '.' || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || r < ' ' }) {
		return fmt.Errorf("%.220q cannot be the name of a binlog file", name)
	}
	return nil
}

// cutGeneration splits "gen2", the separator and a name. Without such a prefix
// the generation is 0.
func cutGeneration(text, separator string) (GenerationNumber, string) {
	prefix, name, _ := strings.Cut(text, separator)
	n, err := strconv.Atoi(strings.TrimPrefix(prefix, "gen"))
	if err != nil || n < 1 || GenerationNumber(n).String() != prefix {
		return 0, text
	}
	return GenerationNumber(n), name
}

// SourceName returns a name that may be qualified as the source knows it.
func SourceName(name string) string {
	_, name = cutGeneration(name, "-")
	return name
}

// inOrder reports whether both names belong to one series, such as
// binlog.000007, and a does not come after b.
func inOrder(a, b string) bool {
	i, j := strings.LastIndexByte(a, '.')+1, strings.LastIndexByte(b, '.')+1
	m, errA := strconv.ParseUint(a[i:], 10, 64)
	n, errB := strconv.ParseUint(b[j:], 10, 64)
	return errA == nil && errB == nil && a[:i] == b[:j] && m <= n
}

// nameAfter returns the name that is step files later in a series, or "".
func nameAfter(name string, step int64) string {
	i := strings.LastIndexByte(name, '.') + 1
	n, err := strconv.ParseInt(name[i:], 10, 64)
	if err != nil || n+step < 0 {
		return ""
	}
	return fmt.Sprintf("%s%06d", name[:i], n+step)
}
