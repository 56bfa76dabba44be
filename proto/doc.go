// Package pb holds every message that Natron sends over the bus or stores. The .proto files
// beside it are the source; `make proto` regenerates the Go code.
package pb
