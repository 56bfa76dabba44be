package api

// Patterns lists the routes.
func Patterns() (patterns []string) {
	for _, route := range routes() {
		patterns = append(patterns, route.pattern)
	}
	return patterns
}

// The limits that tests go past.
const (
	MaxLogouts = maxLogouts
	MaxStreams = maxStreams
)
