// Package bench measures the built programs beside their peers. `make bench` runs it and prints a
// table. A missed goal is reported and fails nothing; a wrong result does fail.
package bench
