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
