package mask

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
)

const (
	// maxSymbols is what two halves of one cipher block can take in.
	maxSymbols = 16
	rounds     = 6
)

// word is a number in mixed radix: each symbol is below its radix, of at most 256.
type word struct {
	symbols, radixes [maxSymbols]uint16
	length           int
}

func (w *word) push(symbol, radix int) {
	w.symbols[w.length], w.radixes[w.length] = uint16(symbol), uint16(radix)
	w.length++
}

// shuffler permutes the words of any one shape, under a key. A hash cut down to
// a few digits would collide and break unique keys; a permutation cannot.
type shuffler struct {
	cipher cipher.Block
	block  [aes.BlockSize]byte
}

// shuffle replaces w with its successor in a secret order of all words of its
// shape, so that none stays what it was. The order is that of a Feistel network
// over AES. The tweak, of 56 bits, selects among unrelated orders. A word of one
// symbol must have an even radix.
func (s *shuffler) shuffle(w *word, tweak uint64) {
	if w.length == 1 { // a network needs two halves
		var halves word
		halves.push(int(w.symbols[0]/2), int(w.radixes[0]/2))
		halves.push(int(w.symbols[0]%2), 2)
		s.shuffle(&halves, tweak)
		w.symbols[0] = 2*halves.symbols[0] + halves.symbols[1]
		return
	}
	for round := range rounds {
		s.round(w, round, tweak, false)
	}
	for i := range w.length {
		if w.symbols[i]++; w.symbols[i] < w.radixes[i] {
			break
		}
		w.symbols[i] = 0
	}
	for round := rounds - 1; round >= 0; round-- {
		s.round(w, round, tweak, true)
	}
}

// round adds to every other symbol a secret function of the rest, or takes it off.
func (s *shuffler) round(w *word, round int, tweak uint64, undo bool) {
	var rest uint64
	for i := 1 - round%2; i < w.length; i += 2 {
		rest = rest<<8 | uint64(w.symbols[i])
	}
	binary.LittleEndian.PutUint64(s.block[:], rest)
	binary.LittleEndian.PutUint64(s.block[8:], tweak<<8|uint64(w.length<<3|round))
	s.cipher.Encrypt(s.block[:], s.block[:])
	for i := round % 2; i < w.length; i += 2 {
		radix := w.radixes[i]
		step := uint16(uint32(binary.LittleEndian.Uint16(s.block[i&^1:])) * uint32(radix) >> 16)
		if undo {
			step = radix - step
		}
		// Subtracting the radix wraps round unless the sum has reached it.
		w.symbols[i] = min(w.symbols[i]+step, w.symbols[i]+step-radix)
	}
}
