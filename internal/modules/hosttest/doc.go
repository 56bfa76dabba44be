// Package hosttest has no code. Its tests apply the states that change a system, with the built minion
// and the real tools, inside test hosts.
package hosttest
