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
// docs/format.md describes each file.
package relaylog
