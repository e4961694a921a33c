package login

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
)

func sampleResponse() []byte {
	const attributes = "\x0c_client_role\x13binary_log_listener"
	return append(binary.LittleEndian.AppendUint32(nil, offered&^mysql.CLIENT_SSL),
		strings.Repeat("\x00", 28)+"repl\x00\x02ab"+"shop\x00caching_sha2_password\x00"+string(rune(len(attributes)))+attributes+"\x07"...)
}

func TestParseResponse(t *testing.T) {
	r, err := parseResponse(sampleResponse())
	if err != nil || r.User != "repl" || string(r.proof) != "ab" || r.Database != "shop" ||
		r.plugin != mysql.AUTH_CACHING_SHA2_PASSWORD || !r.IsReplica || r.ZstdLevel != 7 {
		t.Errorf("got %+v, %v", r, err)
	}
}

func FuzzParseResponse(f *testing.F) {
	f.Add(sampleResponse())
	f.Fuzz(func(t *testing.T, packet []byte) {
		if r, err := parseResponse(packet); err == nil && (len(r.User) > maxNameSize || r.Capabilities&^offered != 0) {
			t.Errorf("accepted %+v", r)
		}
	})
}
