// Package dump sends the stored log to one reader, as a MySQL source would:
// the same opening events, skipping, heartbeats and error numbers.
//
// Sender.Send finds where the Request starts (open.go) and runs a stream
// (stream.go). A stream tells its reader where it stands (announce.go), keeps it
// informed while nothing comes (idle.go), and takes it from file to file
// (crossing.go). The events themselves go one of four ways:
//
//   - copy.go frames them for one reader that is behind;
//   - shared.go filters and frames them once for readers that are behind together;
//   - live.go and parcel.go take new ones round the readers at the end of the
//     log, which the others must not delay (giveway.go);
//   - filtered.go passes them through the user's filter (filters.go), which
//     adopt.go takes up between two transactions.
//
// A filtered replica that goes by position counts the bytes that it receives.
// exact.go keeps that count right, and resume.go continues from one that lies
// inside a transaction, if ledger.go vouches that the filter is still the same.
package dump
