package logread

import (
	"slices"

	"github.com/mysql-relay/relay/internal/binlog"
)

// route shows e, holds it back or drops it.
func (r *reader) route(e *Entry, selected bool) error {
	inside, role := !r.beforeStart && !r.afterStop, e.role()
	if role == change && selected {
		r.state.changeInside, r.state.changeOutside = r.state.changeInside || inside, r.state.changeOutside || !inside
		r.matched = r.matched || inside
	}
	switch {
	case !selected || !inside && (!r.WholeTransactions || role == change):
		return nil
	case role == change || inside && !r.Selection.byName() && len(r.held) == 0:
		for i := range r.held {
			if err := r.visitor.Visit(&r.held[i]); err != nil {
				return err
			}
		}
		r.held, r.state.shown = r.held[:0], true
		return r.visitor.Visit(e)
	case role != closer:
		r.hold(e)
	case r.state.shown:
		return r.visitor.Visit(e)
	}
	return nil
}

// hold copies e, into the memory of an entry that was held before if there is one.
func (r *reader) hold(e *Entry) {
	r.held = slices.Grow(r.held, 1)[:len(r.held)+1]
	held := &r.held[len(r.held)-1]
	memory := held.Event[:0]
	*held = *e
	held.Event = append(memory, e.Event...) //nolint:gocritic // memory was held.Event
	if held.IsQuery() {
		_ = held.parseQuery() // as it did without error from the original
	}
}

// role is what an event is for, which decides when it is shown.
type role uint8

const (
	opener  role = iota // shown if any change of its transaction is
	prelude             // shown if its statement is
	mapping             // shown if its table is selected
	change              // rows or a statement
	closer              // shown if its transaction's opener was
)

func (e *Entry) role() role {
	switch kind := e.Event.Kind(); {
	case kind.IsRows() || e.IsStatement() || e.Control == XACommit || e.Control == XARollback || kind == binlog.KindIncident:
		return change
	case kind == binlog.KindTableMap:
		return mapping
	case kind.IsGTID() || e.Control == Begin || e.Control == XAStart || kind == binlog.KindPayload:
		return opener
	case kind == binlog.KindRowsQuery || kind == binlog.KindIntvar || kind == binlog.KindRand || kind == binlog.KindUserVar:
		return prelude
	default:
		return closer
	}
}
