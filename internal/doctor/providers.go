package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Written returns the entries of cloud.providers or cloud.profiles as they stand in the files, for
// their positions. It is empty if they cannot be read.
func (e *Exam) Written(name string) *value.Map {
	reader := settings.Reader{Unreadable: map[string]error{}}
	entries, _ := reader.Read(e.Dir, name, name+".d/*.conf")
	return cmp.Or(entries, value.NewMap())
}

// IsParent reports whether any of the written profiles extends one.
func IsParent(profiles *value.Map, name string) bool {
	return slices.ContainsFunc(profiles.Entries(), func(other value.Entry) bool {
		parent, _ := value.Traverse(other.Value, "extends", ":")
		return parent == value.String(name)
	})
}

// AddMasterReport turns what a master has tried into findings.
func (e *Exam) AddMasterReport(report *pb.DoctorReport) {
	providers, profiles := e.Written("cloud.providers"), e.Written("cloud.profiles")
	for _, check := range report.GetProviders() {
		e.addProvider(check, providers.Pos(check.GetAlias()))
	}
	for _, check := range report.GetProfiles() {
		e.addProfile(check, profiles.Pos(check.GetName()), IsParent(profiles, check.GetName()))
	}
	for _, check := range report.GetAddresses() {
		switch pos := e.options.Pos(check.GetSetting()); {
		case check.GetOurs():
			e.Add(OK, Address, pos, "this master answers at %s", check.GetAddress())
		case check.GetForeign():
			e.Add(Error, Address, pos, "%s: %s", check.GetSetting(), check.GetText())
		default:
			e.Add(Warning, Address, pos, "the master cannot reach itself at %s, though behind NAT new machines may: %s", check.GetAddress(), check.GetText())
		}
	}
	if len(report.GetAddresses()) == 0 {
		e.Add(OK, Address, value.Pos{}, "advertise is not set, so a new minion dials its minion.master, or else the address that SSH saw")
	}
}

func (e *Exam) addProvider(check *pb.ProviderCheck, pos value.Pos) {
	name := "the provider " + check.GetAlias()
	if check.GetRoute() != "" {
		e.Add(OK, Proxy, pos, "requests of %s go %s", name, check.GetRoute())
	}
	switch own, cause := splitPosition(check.GetError()); {
	case cause != "":
		e.Add(Error, Credentials, cmp.Or(own, pos), "%s: %s", name, cause)
	case check.GetAccount() != "":
		e.Add(OK, Credentials, pos, "%s reaches the account %s", name, check.GetAccount())
	case check.GetRoute() != "":
		e.Add(OK, Credentials, pos, "%s lists its machines", name)
	}
}

func (e *Exam) addProfile(check *pb.ProfileCheck, pos value.Pos, isParent bool) {
	name := "the profile " + check.GetName()
	for _, notice := range check.GetNotices() {
		if own, message := splitPosition(notice); !e.has(own, message) {
			e.Add(Warning, Profile, cmp.Or(own, pos), "%s", message)
		}
	}
	switch own, cause := splitPosition(check.GetError()); {
	case check.GetSkipped():
		e.Add(Undecided, Skipped, pos, "%s was not resolved, since the provider %s fails", name, check.GetProvider())
	case e.has(own, cause):
	case cause != "" && own == (value.Pos{}) && check.GetExisting(), cause != "" && isParent:
		e.Add(Warning, Profile, cmp.Or(own, pos), "%s cannot be used by itself, without a map or another profile: %s", name, cause)
	case cause != "":
		e.Add(Error, Profile, cmp.Or(own, pos), "%s: %s", name, cause)
	default:
		chosen := slices.DeleteFunc([]string{check.GetSize(), check.GetImage(), check.GetZone()}, func(text string) bool { return text == "" })
		e.Add(OK, Profile, pos, "%s", strings.TrimSuffix(name+" resolves: "+strings.Join(chosen, ", "), ": "))
	}
}

// has reports whether the files have shown already what a master says, at that position or, with none, anywhere.
func (r *Report) has(pos value.Pos, message string) bool {
	for same := range r.findings {
		if same.message == message && (pos == value.Pos{} || pos == same.pos) {
			return true
		}
	}
	return false
}
