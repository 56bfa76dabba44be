// Package soak runs the built master and minions under a steady mix of work, and fails if their memory,
// goroutines or file descriptors keep growing. `make soak` runs it.
//
// The programs are the ones that ship. The figures come from /proc and from the Go runtime's own traces,
// which GODEBUG switches on.
package soak
