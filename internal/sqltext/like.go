package sqltext

import "unicode/utf8"

// Like reports whether text matches a LIKE pattern, case and all: % is any
// run of characters, _ is one, and a backslash makes the next one literal.
func Like(pattern, text string) bool {
	return like(pattern, text, func(s string) int { _, size := utf8.DecodeRuneInString(s); return size })
}

// LikeBytes is Like for binary strings, where _ is one byte.
func LikeBytes(pattern, text string) bool {
	return like(pattern, text, func(string) int { return 1 })
}

// like only ever returns to the last %, which bounds its time by the product
// of the two lengths.
func like(pattern, text string, charSize func(string) int) bool {
	p, t := 0, 0
	afterPercent, retryAt := -1, 0
	for t < len(text) {
		literal := p
		if p+1 < len(pattern) && pattern[p] == '\\' {
			literal++
		}
		switch {
		case p < len(pattern) && pattern[p] == '%':
			p++
			afterPercent, retryAt = p, t
		case p < len(pattern) && pattern[p] == '_':
			p, t = p+1, t+charSize(text[t:])
		case p < len(pattern) && pattern[literal] == text[t]:
			p, t = literal+1, t+1
		case afterPercent >= 0:
			retryAt += charSize(text[retryAt:])
			p, t = afterPercent, retryAt
		default:
			return false
		}
	}
	for p < len(pattern) && pattern[p] == '%' {
		p++
	}
	return p == len(pattern)
}
