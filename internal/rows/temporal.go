package rows

import (
	"math"
	"time"
)

// Moment is a date, a time or both, as MySQL has them: any part may be zero,
// and a TIME may be negative or exceed a day. A TIMESTAMP is in UTC.
type Moment struct {
	Negative             bool
	Year, Month, Day     uint32
	Hour, Minute, Second uint32
	Micro                uint32
}

// MySQL packs a moment in one integer, with the microseconds in its low bits.
const microBits = 24

// fractionUnit gives the microseconds in one unit of a fraction of so many bytes.
var fractionUnit = [4]int64{1_000_000, 10_000, 100, 1}

func fractionSize(scale uint8) uint8 { return (scale + 1) / 2 }

// UnpackTime decodes the packed form of a TIME.
func UnpackTime(packed int64) Moment {
	m := Moment{Negative: packed < 0}
	if m.Negative {
		packed = -packed
	}
	clock := uint32(packed >> microBits)
	m.Hour, m.Minute, m.Second = clock>>12&0x3ff, clock>>6&0x3f, clock&0x3f
	m.Micro = uint32(packed & (1<<microBits - 1))
	return m
}

// UnpackDatetime decodes the packed form of a DATE or a DATETIME.
func UnpackDatetime(packed int64) Moment {
	const dateShift = microBits + 17
	m := UnpackTime(packed & (1<<dateShift - 1))
	date := uint32(packed>>dateShift) & (1<<22 - 1)
	m.Year, m.Month, m.Day = date>>5/13, date>>5%13, date&0x1f
	return m
}

// Packed returns m as one integer. Moments order as these integers do.
func (m Moment) Packed() int64 {
	date := int64((m.Year*13+m.Month)<<5 | m.Day)
	packed := (date<<17|int64(m.Hour<<12|m.Minute<<6|m.Second))<<microBits | int64(m.Micro)
	if m.Negative {
		return -packed
	}
	return packed
}

// InCalendar reports whether m has a date that exists.
func (m Moment) InCalendar() bool {
	_, month, day := time.Date(int(m.Year), time.Month(m.Month), int(m.Day), 0, 0, 0, 0, time.UTC).Date()
	return uint32(month) == m.Month && uint32(day) == m.Day
}

// Moment decodes a value of a temporal type.
func (c *Column) Moment(data []byte) Moment {
	switch c.Type {
	case Date:
		n := uint32(littleEndian(data))
		return Moment{Year: n >> 9, Month: n >> 5 & 0xf, Day: n & 0x1f}
	case Datetime:
		return UnpackDatetime(c.unbias(data))
	case Time:
		return UnpackTime(c.unbias(data))
	case Timestamp:
		return fromUnix(bigEndian(data[:4]), int64(bigEndian(data[4:]))*fractionUnit[len(data)-4])
	case OldTimestamp:
		return fromUnix(littleEndian(data), 0)
	case OldDatetime:
		return fromDigits(littleEndian(data))
	default:
		n := c.Int(data)
		m := fromDigits(uint64(max(n, -n)) % 10_000)
		m.Negative, m.Hour = n < 0, uint32(max(n, -n)/10_000)
		return m
	}
}

// unbias returns the packed form of a TIME or DATETIME. They are stored as one
// big-endian number, seconds then fraction, to which half its range is added.
func (c *Column) unbias(data []byte) int64 {
	n := int64(bigEndian(data) - 1<<(8*len(data)-1))
	size, fraction := max(n, -n), fractionSize(c.Scale)
	packed := size>>(8*fraction)<<microBits + size&(1<<(8*fraction)-1)*fractionUnit[fraction]
	if n < 0 {
		return -packed
	}
	return packed
}

func fromUnix(seconds uint64, micro int64) Moment {
	if seconds == 0 {
		return Moment{Micro: uint32(micro)}
	}
	t := time.Unix(int64(seconds), 0).UTC()
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	return Moment{
		Year: uint32(year), Month: uint32(month), Day: uint32(day),
		Hour: uint32(hour), Minute: uint32(minute), Second: uint32(second), Micro: uint32(micro),
	}
}

// fromDigits decodes the decimal number YYYYMMDDhhmmss.
func fromDigits(n uint64) (m Moment) {
	for _, part := range []*uint32{&m.Second, &m.Minute, &m.Hour, &m.Day, &m.Month} {
		*part, n = uint32(n%100), n/100
	}
	m.Year = uint32(n)
	return m
}

// EncodeMoment is the reverse of Moment. It returns false if the column cannot
// hold m exactly, or has a format of MySQL 5.5.
func (c *Column) EncodeMoment(dst []byte, m Moment) ([]byte, bool) {
	if m.Micro%powersOfTen[6-c.Scale] != 0 {
		return dst, false
	}
	fraction := fractionSize(c.Scale)
	units := uint64(int64(m.Micro) / fractionUnit[fraction])
	switch c.Type {
	case Date:
		return appendLittleEndian(dst, uint64(m.Year<<9|m.Month<<5|m.Day), c.size), m.Hour+m.Minute+m.Second == 0
	case Datetime, Time:
		packed := m.Packed()
		n := uint64(max(packed, -packed))>>microBits<<(8*fraction) | units
		if m.Negative {
			n = -n
		}
		return appendBigEndian(dst, n+1<<(8*c.size-1), c.size), true
	case Timestamp:
		var seconds int64
		if m != (Moment{}) {
			seconds = time.Date(int(m.Year), time.Month(m.Month), int(m.Day), int(m.Hour), int(m.Minute), int(m.Second), 0, time.UTC).Unix()
		}
		exact := seconds >= 0 && seconds <= math.MaxInt32 && fromUnix(uint64(seconds), int64(m.Micro)) == m
		return appendBigEndian(dst, uint64(seconds)<<(8*fraction)|units, c.size), exact
	default:
		return dst, false
	}
}

// AppendMoment appends a value of a temporal type as MySQL prints it.
func (c *Column) AppendMoment(dst, data []byte) []byte {
	return c.Moment(data).Append(dst, c.Type, c.Scale)
}

// Append appends m as MySQL prints a value of type t with the given scale.
func (m Moment) Append(dst []byte, t Type, scale uint8) []byte {
	if m.Negative {
		dst = append(dst, '-')
	}
	if !t.IsTime() {
		dst = appendPair(appendPair(appendPadded(dst, m.Year, 4), '-', m.Month), '-', m.Day)
		if t == Date {
			return dst
		}
		dst = append(dst, ' ')
	}
	dst = appendPair(appendPair(appendPadded(dst, m.Hour, 2), ':', m.Minute), ':', m.Second)
	if scale > 0 {
		dst = appendPadded(append(dst, '.'), m.Micro/powersOfTen[6-scale], int(scale))
	}
	return dst
}

// appendPair appends a separator and the two digits of n, which is below 100.
func appendPair(dst []byte, separator byte, n uint32) []byte {
	return append(dst, separator, byte('0'+n/10), byte('0'+n%10))
}
