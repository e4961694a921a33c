package rows

import "math/bits"

// AppendLabels appends an ENUM's label, or those of a SET with commas between.
// The labels are the column's, in any character set that has ASCII's comma. It
// returns false if the value has no label, as the ENUM index 0 does not.
func (c *Column) AppendLabels(dst, data []byte, labels []string) ([]byte, bool) {
	n := c.Uint(data)
	if c.Type == Enum {
		if n == 0 || n > uint64(len(labels)) {
			return dst, false
		}
		return append(dst, labels[n-1]...), true
	}
	if len(labels) == 0 || bits.Len64(n) > len(labels) {
		return dst, false
	}
	for n != 0 {
		dst = append(dst, labels[bits.TrailingZeros64(n)]...)
		if n &= n - 1; n != 0 {
			dst = append(dst, ',')
		}
	}
	return dst, true
}
