package filter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/mysql-relay/relay/internal/binlog"
)

var checksummed = &binlog.Format{Checksum: true}

// An event is written in tests as a line such as "map 1 shop.t", "rows 1 end"
// or "query shop: DROP TABLE t". Lines are joined by " | ".
func appendLine(log []byte, format *binlog.Format, line string) []byte {
	h := binlog.Header{ServerID: 1}
	word, rest, _ := strings.Cut(line, " ")
	var body []byte
	switch fields := strings.Fields(rest); word {
	case "gtid":
		h.Kind, body = binlog.KindGTID, make([]byte, 1+16+8+17+7, 64)
		body[1], body[17] = 0xAB, 7
		body = append(body, 0xfc, 0, 0, 1, 2, 3, 4)
	case "query", "load":
		database, text, _ := strings.Cut(rest, ": ")
		q := binlog.Query{Status: []byte{4, 255, 0, 255, 0, 255, 0}, Database: []byte(database), Text: []byte(text)}
		if h.Kind = binlog.KindQuery; word == "load" {
			h.Kind, q.Fixed = binlog.KindExecuteLoadQuery, make([]byte, 26)
		}
		return format.AppendQuery(log, h, q)
	case "map":
		database, table, _ := strings.Cut(fields[1], ".")
		h.Kind = binlog.KindTableMap
		body = binlog.TableMap{ID: binlog.TableID(rest[0] - '0'), Database: []byte(database), Table: []byte(table), Columns: []byte{1, 3, 0, 0}}.AppendBody(nil)
	case "rows":
		h.Kind, body = binlog.KindWriteRows, []byte{rest[0] - '0', 0, 0, 0, 0, 0, 0, 0}
		if strings.Contains(rest, "end") {
			body[6] = 1
		}
	case "text":
		h.Kind, body = binlog.KindRowsQuery, []byte("\x00"+rest)
	default:
		h.Kind, body = plainKinds[word], make([]byte, 8)
	}
	if strings.HasSuffix(line, "big") {
		body = append(body, make([]byte, spoolLimit+1)...)
	}
	return format.AppendEvent(log, h, body)
}

var plainKinds = map[string]binlog.Kind{
	"xid": binlog.KindXid, "prepare": binlog.KindXAPrepare, "intvar": binlog.KindIntvar, "var": binlog.KindUserVar,
	"file": binlog.KindBeginLoadQuery, "block": binlog.KindAppendBlock, "strange": 200,
}

func describe(e binlog.Event) (line string) {
	switch e.Kind() {
	case binlog.KindGTID:
		return "gtid"
	case binlog.KindQuery, binlog.KindExecuteLoadQuery:
		q, _ := checksummed.ParseQuery(e)
		return fmt.Sprintf("%s %s: %s", map[int]string{13: "query", 26: "load"}[len(q.Fixed)], q.Database, q.Text)
	case binlog.KindTableMap:
		m, _ := checksummed.ParseTableMap(e)
		return fmt.Sprintf("map %d %s.%s", m.ID, m.Database, m.Table)
	case binlog.KindWriteRows:
		id, flags, _ := binlog.ParseRowsHead(e)
		line = fmt.Sprintf("rows %d%s", id, []string{"", " end"}[flags])
	case binlog.KindRowsQuery:
		return "text " + string(checksummed.Body(e)[1:])
	case binlog.KindPayload:
		return "payload"
	}
	for word, kind := range plainKinds {
		if kind == e.Kind() {
			line = word
		}
	}
	if len(e) > spoolLimit {
		line += " big"
	}
	return line
}

// transaction builds the events of a script. Those after "payload" are compressed.
func transaction(script string) []byte {
	outer, inner, compressed := strings.Cut(script, " | payload | ")
	var log []byte
	for line := range strings.SplitSeq(outer, " | ") {
		log = appendLine(log, checksummed, line)
	}
	if compressed {
		var plain []byte
		for line := range strings.SplitSeq(inner, " | ") {
			plain = appendLine(plain, &plainFormat, line)
		}
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
		packed := encoder.EncodeAll(plain, nil)
		head := binary.LittleEndian.AppendUint16([]byte{2, 1, 0, 1, 3, 0xfc}, uint16(len(packed)))
		log = checksummed.AppendEvent(log, binlog.Header{Kind: binlog.KindPayload}, head, []byte{0}, packed)
	}
	first := binlog.Event(log).Size()
	return append(checksummed.AppendGTIDWithLength(nil, log[:first], int64(len(log))), log[first:]...)
}

func scan(log []byte) *binlog.Scanner {
	return binlog.NewScanner(bytes.NewReader(log), 0, binlog.Offset(len(log)))
}

func compile(t testing.TB, rules Rules) *Filter {
	t.Helper()
	f, err := New("f", rules, []byte("key"), false)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// rewrite filters every transaction that is left, checks the output against
// its plan, and returns it as a script.
func rewrite(t *testing.T, r *Rewriter, scanner *binlog.Scanner) (string, error) {
	t.Helper()
	var lines []string
	for {
		plan, err := r.Plan(checksummed, "binlog.000001", scanner)
		if errors.Is(err, io.EOF) {
			return strings.Join(lines, " | "), nil
		}
		if err != nil {
			return "", err
		}
		var size, last int64
		err = r.Emit(plan.Size, func(e binlog.Event) error {
			lines, size, last = append(lines, describe(e)), size+int64(len(e)), int64(len(e))
			if g, _ := checksummed.ParseGTID(e); e.Kind().IsGTID() && plan.Outcome != Kept && g.Length != plan.Size {
				t.Errorf("the GTID event gives a length of %d for %d bytes", g.Length, plan.Size)
			}
			return checksummed.Verify(e)
		})
		if err != nil {
			return "", err
		}
		if size != plan.Size || plan.Outcome != Kept && last != plan.LastSize || scanner.Offset() != plan.End {
			t.Errorf("sent %d bytes, the last %d, and stopped at %d, against the plan %+v", size, last, scanner.Offset(), plan)
		}
	}
}
