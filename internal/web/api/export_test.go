package api

// Patterns lists the routes.
func Patterns() (patterns []string) {
	for _, route := range routes() {
		patterns = append(patterns, route.pattern)
	}
	return patterns
}

// MaxLogouts is a limit that tests go past.
const MaxLogouts = maxLogouts
