package binlog

import "encoding/binary"

// ParseIntvar returns the session variable that an Intvar event sets.
func (f *Format) ParseIntvar(e Event) (name string, value uint64, err error) {
	const lastInsertID = 1
	body := f.Body(e)
	switch {
	case len(body) < 9:
		return "", 0, malformed(KindIntvar)
	case body[0] == lastInsertID:
		name = "LAST_INSERT_ID"
	default:
		name = "INSERT_ID"
	}
	return name, binary.LittleEndian.Uint64(body[1:]), nil
}

// ValueType is the type of a user variable.
type ValueType uint8

// The types that a user variable can have.
const (
	StringValue  ValueType = 0
	RealValue    ValueType = 1 // Data is a float64
	IntegerValue ValueType = 2 // Data is 8 bytes
	DecimalValue ValueType = 4 // Data is precision, scale, then the digits as in a row
)

// UserVariable is the body of a User var event. Its slices point into the event.
type UserVariable struct {
	Name           []byte
	Null, Unsigned bool
	Type           ValueType
	Collation      int
	Data           []byte
}

// ParseUserVariable reads a User var event.
func (f *Format) ParseUserVariable(e Event) (UserVariable, error) {
	c := Cursor{Rest: f.Body(e)}
	v := UserVariable{Name: c.Bytes(int(c.Uint(4)))}
	if v.Null = c.Uint(1) != 0; !v.Null {
		v.Type, v.Collation = ValueType(c.Uint(1)), int(c.Uint(4))
		v.Data = c.Bytes(int(c.Uint(4)))
		v.Unsigned = len(c.Rest) > 0 && c.Rest[0]&1 != 0
	}
	fits := v.Type == StringValue || v.Type == DecimalValue && len(v.Data) > 2 && v.Data[1] <= v.Data[0] ||
		(v.Type == RealValue || v.Type == IntegerValue) && len(v.Data) == 8
	if c.Short || !fits {
		return UserVariable{}, malformed(KindUserVar)
	}
	return v, nil
}
