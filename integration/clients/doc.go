// Package clients tests the relay with the programs that connect to it: MySQL's
// own, change-data-capture libraries, and replicas with compression.
package clients
