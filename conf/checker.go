package conf

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const maxProblems = 20

// checker collects the problems of one configuration, each with its place.
type checker struct {
	file        string // as the user named it; empty with flags alone
	dir         string // where relative paths start
	skipSecrets bool
	override    func(*Config) // applies the flags, if any

	// places maps a dotted key to "file:line", or to the flag that set it. The
	// elements of a list are "key.0", "key.1" and so on.
	places   map[string]string
	problems []error
}

// fail records a problem with a dotted key, at the place of that key or else
// of the nearest table around it.
func (c *checker) fail(key, format string, args ...any) {
	place := c.file
	for k := key; k != ""; k = k[:max(strings.LastIndexByte(k, '.'), 0)] {
		if found, ok := c.places[k]; ok {
			place = found
			break
		}
	}
	if place != "" {
		key = place + ": " + key
	}
	c.add(fmt.Errorf("%s: %s", key, fmt.Sprintf(format, args...)))
}

func (c *checker) add(problem error) {
	if len(c.problems) < maxProblems {
		c.problems = append(c.problems, problem)
	}
}

func (c *checker) err() error { return errors.Join(c.problems...) }

// abs resolves a path from the configuration. An empty one stays empty.
func (c *checker) abs(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.dir, path)
}

// suggest names the choice that a mistyped word most likely meant, or all of them.
func suggest(word string, choices []string) string {
	if len(choices) == 0 {
		return "none is defined"
	}
	const longestWord = 64
	word = strings.ToLower(word[:min(len(word), longestWord)])
	distance := func(choice string) int { return levenshtein.ComputeDistance(word, strings.ToLower(choice)) }
	nearest := slices.MinFunc(choices, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(2, len(word)/3) {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "choose from " + strings.Join(slices.Sorted(slices.Values(choices)), ", ")
}
