// Package archive tests the archive against real MySQL servers and a real S3 server.
package archive
