// Package safety tests, against real servers, that no commit is lost or
// repeated: semi-sync, failover, retention, failing disks and chaos.
package safety
