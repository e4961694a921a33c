// Package gtid holds MySQL's global transaction identifiers and sets of them,
// in text and on the wire. Nothing else in the relay knows their flavour.
package gtid

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Origin is what numbers transactions: a server, and since MySQL 8.3 a tag.
type Origin struct {
	UUID uuid.UUID
	Tag  string
}

func (o Origin) String() string {
	if o.Tag == "" {
		return o.UUID.String()
	}
	return o.UUID.String() + ":" + o.Tag
}

func compareOrigins(o, p *Origin) int {
	for i := 0; i < len(o.UUID); i += 8 {
		if a, b := binary.BigEndian.Uint64(o.UUID[i:]), binary.BigEndian.Uint64(p.UUID[i:]); a != b {
			return cmp.Compare(a, b)
		}
	}
	return strings.Compare(o.Tag, p.Tag)
}

// Number counts an origin's transactions from 1.
type Number int64

// GTID names one transaction. The zero value stands for an anonymous one.
type GTID struct {
	Origin
	Number Number
}

// IsZero reports whether the transaction has no GTID.
func (g GTID) IsZero() bool { return g.Number == 0 }

func (g GTID) String() string {
	if g.IsZero() {
		return "ANONYMOUS"
	}
	return g.Origin.String() + ":" + strconv.FormatInt(int64(g.Number), 10)
}

const maxTagLength = 32

// CheckTag refuses a tag that MySQL would not have written.
func CheckTag(tag string) error {
	valid := len(tag) <= maxTagLength
	for i, c := range []byte(tag) {
		valid = valid && (c == '_' || 'a' <= c && c <= 'z' || i > 0 && '0' <= c && c <= '9')
	}
	if !valid {
		return fmt.Errorf("%.40q is not a GTID tag: a tag is up to 32 letters, digits and underscores, and starts with no digit", tag)
	}
	return nil
}
