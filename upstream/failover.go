package upstream

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/mysql-relay/relay/internal/binlog"
	"github.com/mysql-relay/relay/internal/gtid"
	"github.com/mysql-relay/relay/relaylog"
)

// unprovenError means that another log may not follow the stored one.
type unprovenError struct{ why, mend string }

func (e *unprovenError) Error() string {
	return e.why + ": " + e.mend + "; or, to accept that, stop the relay and run 'relay new-generation'"
}

// maxWitnesses bounds the dumps that one proof asks of the new primary.
const maxWitnesses = 16

const mendReturn = "point the relay at a server that has the stored log"

// failOver starts a new generation on s, if GTIDs prove that its log neither
// leaves a gap after the stored one nor contradicts it.
func (f *Follower) failOver(ctx context.Context, s *server, tail relaylog.Tail) error {
	if !s.hasGTIDs() || f.Variables()["gtid_mode"] != "ON" || tail.Anonymous {
		return &unprovenError{"without GTIDs on both logs, nothing proves that one continues the other", mendReturn}
	}
	theirs, err := s.history(ctx)
	if err != nil {
		return err
	}
	_, ours := f.log.End()
	if lacking := ours.Subtract(theirs.executed); !lacking.IsEmpty() {
		return &unprovenError{
			fmt.Sprintf("the relay holds transactions that %s lacks (%v)", s.address, lacking),
			"let that server replicate them from the relay, which then follows it by itself",
		}
	}
	if gap := theirs.purged.Subtract(ours); !gap.IsEmpty() {
		return &unprovenError{
			fmt.Sprintf("there would be a gap: %s has purged transactions that the relay lacks (%v)", s.address, gap),
			"point the relay at a server that still has them",
		}
	}
	// After a reset or a crash, a server gives numbers out again. The stored
	// log's last writer may be neither of the two, as in a replication group.
	suspects := ours.From(s.source()).Union(ours.From(tail.Generation.Source))
	if tail.GTIDs.Ranges() <= maxWitnesses {
		suspects = suspects.Union(tail.GTIDs)
	}
	if err := f.compareTransactions(ctx, s, tail, theirs, suspects); err != nil {
		return err
	}

	// GTIDs only find the file. It is mirrored by position, since a GTID dump omits events.
	look, err := s.dump(ctx, request{have: &ours})
	if err != nil {
		return err
	}
	fingerprint, err := look.readFormat()
	if look.close(); err != nil {
		return err
	}
	if look.start.File == tail.End.File && fingerprint == tail.Fingerprint {
		return &unprovenError{fmt.Sprintf("%s cannot send its own %v", s.address, tail.End), "mend or rotate the log there"}
	}
	f.logger.Warn("the primary has changed: starting a new generation", zap.String("address", s.address), zap.Stringer("after", tail.End), zap.String("file", look.start.File))
	return f.startGeneration(ctx, s,
		request{start: binlog.Position{File: look.start.File, Offset: binlog.FirstOffset}, fingerprint: fingerprint},
		relaylog.Generation{Source: s.source(), Continues: true, Inherited: ours, Repeats: ours.Subtract(theirs.purged)})
}

// compareTransactions checks that the newest GTIDs of suspects name the same transactions in both logs.
func (f *Follower) compareTransactions(ctx context.Context, s *server, tail relaylog.Tail, h history, suspects gtid.Set) error {
	// If it has purged one, neither that nor any before it will come again.
	ids := slices.DeleteFunc(slices.Collect(suspects.Newest()), h.purged.Has)
	stored, err := f.log.Witnesses(ctx, ids)
	if err != nil {
		return err
	}
	for _, id := range ids {
		theirs, err := s.witness(ctx, h, id)
		if err != nil {
			return err
		}
		// Before 8.0 no commit time travels with a transaction. The server that
		// wrote the stored log must then show the very same event.
		ours := stored[id]
		same := s.source() != tail.Generation.Source || ours.Header == theirs.Header
		if ours.CommittedAt != 0 && theirs.CommittedAt != 0 {
			same = ours.CommittedAt == theirs.CommittedAt
		}
		if !same {
			return &unprovenError{fmt.Sprintf("%v is another transaction on %s than in the relay, as after RESET BINARY LOGS or a crash that lost commits", id, s.address), mendReturn}
		}
	}
	return nil
}

func (s *server) witness(ctx context.Context, h history, id gtid.GTID) (relaylog.Witness, error) {
	others := h.executed.Subtract(gtid.Of(id))
	look, err := s.dump(ctx, request{have: &others})
	if err != nil {
		return relaylog.Witness{}, err
	}
	defer look.close()
	for {
		e, _, err := look.next()
		if err != nil {
			return relaylog.Witness{}, fmt.Errorf("looking for %v: %w", id, err)
		}
		if e.Kind().IsGTID() {
			// A later one may have been logged before it and committed since.
			if w, err := relaylog.WitnessOf(&look.format, e); err != nil || w.ID == id {
				return w, err
			}
		}
	}
}
