package doctor

// Code names a kind of finding. Scripts rely on codes, so none is ever renamed.
type Code string

// The codes. docs/doctor.md describes each.
const (
	Unreadable         Code = "unreadable"
	Syntax             Code = "syntax"
	Number             Code = "number"
	IgnoredFile        Code = "ignored-file"
	Setting            Code = "setting"
	UnsupportedSetting Code = "unsupported-setting"
	Roots              Code = "roots"
	Address            Code = "address"
	Reactor            Code = "reactor"
	Schedule           Code = "schedule"
	Target             Code = "target"
	ClaimedGrain       Code = "claimed-grain"
	MissingSLS         Code = "missing-sls"
	Renderer           Code = "renderer"
	Python             Code = "python"
	StateFunction      Code = "state-function"
	StateArgument      Code = "state-argument"
	Function           Code = "function"
	FunctionArgument   Code = "function-argument"
	Jinja              Code = "jinja"
	ManagesSalt        Code = "manages-salt"
	Computed           Code = "computed"
	Driver             Code = "driver"
	Provider           Code = "provider"
	Profile            Code = "profile"
	Map                Code = "map"
	SSHKey             Code = "ssh-key"
	DeployFile         Code = "deploy-file"
	Credentials        Code = "credentials"
	Proxy              Code = "proxy"
	Skipped            Code = "skipped"
	NoMaster           Code = "no-master"
)

// Advice says what to do about a finding. It is empty for one that is OK.
func (f Finding) Advice() string {
	if f.Level == OK {
		return ""
	}
	return advice()[f.Code]
}

func advice() map[Code]string {
	return map[Code]string{
		Unreadable:         "Mend the file or its permissions, or run natron doctor as the master's user.",
		Syntax:             "Mend the file. The rest of it is checked once it can be read.",
		Number:             "Quote the value if it is meant as text.",
		IgnoredFile:        "Give the file a name that ends in .conf, or move it away.",
		Setting:            "Correct or remove the setting.",
		UnsupportedSetting: "Remove the setting once you have replaced what it did.",
		Roots:              "Give each environment folders that exist, in file_roots and pillar_roots.",
		Address:            "Give an address of the Natron master that new machines can reach, or remove the setting.",
		Reactor:            "Mend the rule or its file; the master's other reactions still run.",
		Schedule:           "Mend the job; the schedule's other jobs still run.",
		Target:             "Mend the rule; a top file with a malformed one gives no minion anything.",
		ClaimedGrain:       "Assign the grain in the profile or map, or with `natron key --grains`; or set `trust_minion_grains: True`.",
		MissingSLS:         "Correct the name, or add the folder that holds it to the roots.",
		Renderer:           "Write the file for jinja and yaml or json. Decrypt gpg values into a file that only the master can read.",
		Python:             "Natron runs no Python. Replace what uses the file with built-in states, or with a script under cmd.script.",
		StateFunction:      "Use a state that Natron has, or do the step with cmd.run and `unless`. `natron exec ID sys.list_state_functions` lists them.",
		StateArgument:      "Correct or remove the argument.",
		Function:           "Use a function that Natron has, or cmd.run. `natron exec ID sys.list_functions` lists them.",
		FunctionArgument:   "Correct or remove the argument.",
		Jinja:              "Use another filter or test, or a function under salt[...].",
		ManagesSalt:        "This acts on Salt, not on Natron's minion. Leave it out for machines that have no Salt, where it would install Salt or fail.",
		Computed:           "Only a render can tell. Try the file with `natron-minion call --local state.apply NAME test=True`, which does run its templates.",
		Driver:             "Keep salt-cloud for these machines, or take them over with the saltify driver.",
		Provider:           "Mend the provider.",
		Profile:            "Mend the profile. `natron cloud -p PROFILE NAME --plan` shows what it would create.",
		Map:                "Mend the map. `natron cloud -m MAP --plan` shows what it would create.",
		SSHKey:             "Name a private key without a passphrase that the master's user can read, or use `ssh_agent: True`.",
		DeployFile:         "Check the path, and that the file is still wanted.",
		Credentials:        "Mend the provider's settings, or the environment of natron-master.",
		Skipped:            "Run natron doctor again once that is mended.",
		NoMaster:           "Start natron-master with the same -c, and run natron doctor again as its user.",
	}
}
