package local

// CanIsolate returns nil if this host allows isolated machines, and else the reason and its fix.
func CanIsolate() error { return probe(privateNetwork, nil) }
