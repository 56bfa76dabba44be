// Package translate is the part of a driver's work that is the same on every cloud: reading the
// volumes, firewall and tags that a profile declares, marking resources as Natron's, reading a
// provider's listings, and matching a user's names against them.
//
// It sends no request itself. An error about a setting carries that setting's file and line.
package translate
