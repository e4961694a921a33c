// Package admin tests what an operator uses against real servers: SHOW and
// admin statements, the HTTP endpoints, relay check and relay status, and the packages.
package admin
