// Package manualtest holds the README and the pages under docs to the built programs.
//
// Each page with examples has a walk: a function that sets a scene on test hosts, takes the commands
// and files from the page itself, and checks what they did. A command, file or sample of output that
// no walk uses fails the test, unless a comment before its block says why:
//
//	<!-- not run: it needs a live account -->
//
// Natron's commands are parsed by the programs even then, as are those in running text. A Go block
// must be an excerpt of a file in the repository, and every link must lead somewhere.
package manualtest
