// Package fleettest tests the functions that need a master, with a real one and real minions in the test's process.
package fleettest
