package rows

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestDigitsAreThoseOfStrconv(t *testing.T) {
	same := func(got []byte, want string) {
		t.Helper()
		if string(got) != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	for n := range uint32(10_000) { // the halves of a word are spread alike
		same(appendPadded(nil, n*10_001, 8), fmt.Sprintf("%04d%04[1]d", n))
	}
	same(AppendInt(nil, math.MinInt64), "-9223372036854775808")
	same(AppendFloat(nil, math.Copysign(0, -1), 64), "-0")
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		n, width := random.Uint64()>>random.IntN(65), 1+random.IntN(9)
		same(AppendUint(nil, n), strconv.FormatUint(n, 10))
		same(AppendInt(nil, -int64(n)), strconv.FormatInt(-int64(n), 10))
		same(appendPadded(nil, uint32(n), width), fmt.Sprintf("%0*d", width, uint32(n)))
		short := -float64(n) / math.Pow10(width-1)
		for _, f := range []float64{short, math.Nextafter(-short, 0)} {
			if size := math.Abs(f); size >= 1e-5 && size < 1e15 {
				same(AppendFloat(nil, f, 64), strconv.FormatFloat(f, 'f', -1, 64))
			}
		}
	}
}
