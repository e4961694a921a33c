// Package relaylog keeps the primary's binlog files byte for byte, and lets any
// number of readers follow them while one writer appends.
//
//	data_dir/
//	  relay.index                    the files, oldest first
//	  log.json                       format version, identity, generations
//	  gen1/binlog.000007             the primary's bytes
//	  gen2/binlog.000003             after a change of primary
//	  seek/gen1-binlog.000007.idx    sparse index; rebuilt if missing
//
// The newest file has three ends:
//
//	|-------------- synced --|-- readable --|-- written --|
//
// Synced bytes survive a power failure and may be acknowledged. Readable bytes
// are whole transactions, and are served at once. Written bytes beyond them
// belong to a transaction that is still arriving.
//
// A file is synced before the next one is listed, so only the newest can have a
// torn tail. Recovery cuts that back to a whole transaction, but never into
// bytes known to be synced: a fault there is damage, and is reported.
//
// docs/format.md describes each file.
package relaylog
