package bus

// The operations that a master offers to operators.
const (
	OpJobRun         = "job-run"
	OpJobCheck       = "job-check"
	OpJobPiece       = "job-piece"
	OpJobMatch       = "job-match"
	OpRunner         = "runner"
	OpWheel          = "wheel"
	OpMine           = "mine"
	OpPresence       = "presence"
	OpReactorStatus  = "reactor-status"
	OpKeyList        = "key-list"
	OpKeyDelete      = "key-delete"
	OpKeyAssign      = "key-assign"
	OpEvents         = "events"
	OpCloudPlan      = "cloud-plan"
	OpCloudApply     = "cloud-apply"
	OpCloudSurvey    = "cloud-survey"
	OpCloudPower     = "cloud-power"
	OpCloudCatalogue = "cloud-catalogue"
)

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

// The operations on credentials.
const (
	OpAccessIssue  = "access-issue"
	OpAccessList   = "access-list"
	OpAccessRevoke = "access-revoke"
)

// OpDoctor checks providers, profiles and the master's address. Only an admin may ask for it.
const OpDoctor = "doctor"

// OpDashboardLink asks for a link that signs the caller in to the dashboard.
const OpDashboardLink = "dashboard-link"

// The operations that a master serves over HTTP alone. They are named so that roles can allow them.
const (
	OpHook    = "hook"
	OpMetrics = "metrics"
)
