package bus

// The operations that a master serves over HTTP alone. They are named so that roles can allow them.
const (
	OpHook    = "hook"
	OpMetrics = "metrics"
)
