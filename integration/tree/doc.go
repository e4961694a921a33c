// Package tree tests relays that follow relays, against real MySQL servers.
package tree
