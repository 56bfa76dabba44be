package bus

// The operations on credentials.
const (
	OpAccessIssue  = "access-issue"
	OpAccessList   = "access-list"
	OpAccessRevoke = "access-revoke"
)
