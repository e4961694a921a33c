// Package relaylog keeps the primary's binlog files byte for byte, and lets any
// number of readers follow them while one writer appends.
//
//	data_dir/
//	  relay.index                    the files, oldest first
//	  log.json                       format version, identity, generations
//	  gen1/binlog.000007             the primary's bytes
//	  gen2/binlog.000003             after a change of primary
//	  seek/gen1-binlog.000007.idx    sparse index; rebuilt if missing
//	  seek/sealed.idx                the closed files that are synced
//
// docs/format.md describes each file.
//
// # What survives a crash
//
// The newest file has three ends:
//
//	|-------------- synced --|-- readable --|-- written --|
//
// Synced bytes survive a power failure and may be acknowledged. Readable bytes
// are whole transactions, and are served at once. Written bytes beyond them
// belong to a transaction that is still arriving.
//
// A closed file is sealed once it is synced, along with the start of the next.
// That too runs behind, so a crash can tear any file after the last sealed one.
// Recovery cuts the log back to a whole transaction before the first tear, but
// never into bytes known to be synced: a fault there is damage, and is reported.
//
// # Where to read
//
// Start with view.go and segment.go. A segment is one file. A view lists the
// segments at one moment and never changes: the writer publishes a new one, and
// readers take no lock. From there:
//
//	the folder   open.go, then index.go, manifest.go, generation.go, seal.go, seekfile.go
//	a start      recover.go finds the end; unlisted.go judges the files after it
//	writing      writer.go appends, rotate.go begins files, sync.go makes them last,
//	             rewind.go mends after a failure
//	reading      reader.go; seek.go finds a GTID or a time, locate.go a position,
//	             shared.go the names that two generations share
//	upkeep       run.go drives syncs, retention.go and the archive
//	the archive  archive.go and archive_*.go
//	damage       verify.go, repair.go
//
// Two packages know nothing of a Log: seekindex checks one file's events and
// encodes its index, and objects talks to the store.
package relaylog
