// Package fileserver serves file_roots and pillar_roots, and keeps a minion's copy of them.
//
// Roots reads the folders, a Server answers requests from them, and a Cache asks those requests.
// Nothing outside the configured folders is ever listed or read. A listing is never older than the
// call that asked for it. What a Cache returns has the hash that its listing gave, or is an error.
// All three may be used from many goroutines; a snapshot belongs to one job.
package fileserver
