package jsonb

import "bytes"

// longestExactNumber is the longest text of a double that every MySQL reads back
// right. Up to 8.4, it rounds longer ones wrongly.
const longestExactNumber = 15

// ReadsBack reports whether MySQL would make of JSON text that it printed a
// document with the same numbers. It errs towards false.
func ReadsBack(text []byte) bool {
	for i := 0; i < len(text); i++ {
		switch start := i; {
		case text[i] == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case text[i] == '-' || isDigit(text[i]):
			for i++; i < len(text) && (isDigit(text[i]) || text[i] == '.' || text[i] == 'e'); {
				i++
			}
			if !numberReadsBack(text[start:i]) {
				return false
			}
		}
	}
	return true
}

func isDigit(b byte) bool { return b-'0' <= 9 }

func numberReadsBack(number []byte) bool {
	const longestInteger = 18 // beyond it, one may be a DECIMAL
	point := bytes.IndexByte(number, '.')
	switch {
	case bytes.IndexByte(number, 'e') >= 0:
		return false
	case point < 0:
		return len(number) <= longestInteger
	default: // only a DECIMAL has more zeros at its end than 1.0
		return len(number) <= longestExactNumber && (number[len(number)-1] != '0' || point == len(number)-2)
	}
}
