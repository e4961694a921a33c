// Package logread tests relay events and relay sql against real servers.
package logread
