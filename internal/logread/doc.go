// Package logread reads a binary log for people: it picks the events that they
// ask for and decodes their heads, for the packages below it to print.
//
//	Source ──> [filter] ──> Read ──> listing   relay events
//	files or the            │   └──> replay    relay sql
//	relay's log             └ Selection: range, GTIDs, names
//
// Memory holds one event at a time, also inside a compressed transaction.
package logread
