//go:build !long

package filters

// How much of each matrix runs; the build tag long runs all of it.
const (
	long         = false
	combinedInCI = 2
)
