// Package snapshot tests relay snapshot, and the row predicates that it shares
// with the stream, against real servers.
package snapshot
