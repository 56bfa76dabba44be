// Package bus is what every program on Natron's NATS bus agrees on: subjects, events, how to
// connect, and how to make a request.
//
// Accounts keep the parties apart. Minions are in FLEET and operators in OPS; neither has JetStream,
// so nothing that they send reaches a stream unless a master writes it there. A sender's identity is
// part of each subject that it may publish to, so a master reads it from the subject and never from
// a message's body.
package bus
