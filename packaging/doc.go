// Package packaging holds what `make install` and `make dist` are made of, and their tests.
//
// One script, install.sh, lays out the files of an install, an archive and a package alike. No script
// of a package removes configuration or data, or touches a minion that a deploy has installed.
package packaging
