// Package filters tests filtered streams against real servers: nothing kept is
// lost or doubled, and nothing excluded or masked crosses the wire.
package filters
