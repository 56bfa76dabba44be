// Package keys holds a master's identities: its CA and other secrets, the minions' public keys, and
// the one place that decides who may connect and do what.
package keys
