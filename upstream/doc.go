// Package upstream follows a primary as a replica would, and hands its events
// to the relay log.
//
// follower.go tries again and again, and each attempt takes the same steps:
//
//	choose.go    survey the addresses, and pick a server
//	resume.go    prove that its log is the stored one,
//	failover.go  or that it continues that;
//	start.go     or else begin a log, unless restore.go finds one in the archive
//	ingest.go    store and acknowledge, while watch.go polls for a better server
//
// Below them, server.go is what one address offers, dump.go asks it for events
// and stream.go reads them, over login.go, conn.go and socket.go.
//
// The other files serve the rest of the relay: status.go and meter.go report,
// control.go and changes.go obey an admin, lookup.go asks on a reader's behalf,
// and session.go, primary.go, probe.go and fetch.go connect for other jobs.
package upstream
