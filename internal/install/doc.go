// Package install puts a minion on the host it runs on, and takes it off again. It is part of the
// minion's own binary, so a deploy needs next to nothing from the host's shell.
//
// Everything new is written and synced beside its place before the old minion is stopped, so a bad
// binary or a full disk leaves that minion running. Installs and removals on one host take turns.
// Only the minion's own files are touched, never a master's or Salt's, and the only process ever
// signalled is a minion: the one that holds the lock on the data folder, or the one on trial.
//
// An upgrade runs the new binary on trial from a folder beside the old one, which stays in its place
// until the new one has reached the master. So whatever ends the trial, a power cut included, the next
// start is the old binary's. A guard, which is the old binary too, ends a trial that hangs.
package install
