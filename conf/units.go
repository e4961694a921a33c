package conf

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

const day = 24 * time.Hour

// Duration is a time.Duration that may also be written in days, as in "30d".
type Duration time.Duration

var leadingDays = regexp.MustCompile(`^(\d{1,5})d(.*)$`)

// UnmarshalText parses text such as "500ms", "12h" or "1d12h".
func (d *Duration) UnmarshalText(text []byte) error {
	var days int
	rest := strings.ReplaceAll(string(text), " ", "")
	if m := leadingDays.FindStringSubmatch(rest); m != nil {
		days, _ = strconv.Atoi(m[1]) // five digits always fit
		rest = "0s" + m[2]
	}
	part, err := time.ParseDuration(rest)
	total := time.Duration(days)*day + part
	if err != nil || total < 0 {
		return fmt.Errorf(`%q is not a duration; write a number and a unit (ms, s, m, h or d), such as "30d"`, text)
	}
	*d = Duration(total)
	return nil
}

func (d Duration) String() string {
	if d > 0 && time.Duration(d)%day == 0 {
		return fmt.Sprintf("%dd", time.Duration(d)/day)
	}
	return time.Duration(d).String()
}

// Size is a number of bytes.
type Size int64

// UnmarshalText parses text such as "100GiB" or "1.5 TB".
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	// The library drops commas, which would read "1,5GB" as 15 GB.
	if err != nil || n > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf(`%q is not a size; write a number and a unit, such as "100GiB" or "1.5TB"`, text)
	}
	// Meant as gigabytes and taken as bytes, it would empty the log.
	if !strings.ContainsFunc(string(text), unicode.IsLetter) && n != 0 {
		return fmt.Errorf(`%q has no unit; write one, as in "%sGiB"`, text, strings.TrimSpace(string(text)))
	}
	*s = Size(n)
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(max(s, 0))) }
