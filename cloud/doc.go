// Package cloud creates and destroys machines, the same way on every provider.
//
// A master's Planner turns a request into steps and records each as an operation, together with
// its first event. A Worker takes operations from the bus and drives a Driver and SSH.
//
// Guarantees:
//   - A change of record and its event are stored atomically, and only over the revision that the
//     writer read. That revision is the lock: of two writers one wins, and the other stops.
//   - Intent is stored before anything is asked of a provider, so after a crash the operation
//     resumes and ends with exactly one machine.
//   - Each operation ends in exactly one of the events created, adopted, destroyed and failed.
//   - No secret is stored, except those given in a request, sealed, until its operation ends.
package cloud
