// Package mirror tests the relay's main job against real servers: store a
// primary's log byte for byte, and serve it as the primary would.
package mirror
