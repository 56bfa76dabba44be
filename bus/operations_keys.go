package bus

// The operations that let minions in.
const (
	OpKeyAccept   = "key-accept"
	OpKeyReject   = "key-reject"
	OpKeySeed     = "key-seed"
	OpKeyClaims   = "key-claims"
	OpKeyApprove  = "key-approve"
	OpTokenIssue  = "token-issue"
	OpTokenList   = "token-list"
	OpTokenRevoke = "token-revoke"
)
