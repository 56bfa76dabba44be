package cloud

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/cloud/config"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Sealer encrypts the secrets of a request for as long as its operation lasts.
type Sealer interface {
	Seal(plain []byte, label string) []byte
	Open(sealed []byte, label string) ([]byte, error)
}

// sealedDefaults holds the request's lowest layer among its sealed overrides. It is stored, so it never changes.
const sealedDefaults = "(defaults)"

// specOf leaves a machine's secrets out. Those from files stay in the files, and those from the
// request are sealed.
func specOf(machine config.Machine, sealer Sealer) (*pb.Spec, error) {
	spec := &pb.Spec{Name: machine.Name, Profile: machine.Profile, Provider: machine.Provider, Driver: machine.Driver}
	open, given := value.NewMap(), value.NewMap()
	for setting := range machine.Settings.All() {
		override, overridden := machine.Overrides.Entry(setting.KeyText())
		fallback, defaulted := machine.Defaults.Entry(setting.KeyText())
		// No file could give a destroy the role that a request names, so that is recorded.
		if !staysInFiles(setting) || namesAWSLogin(setting) && (overridden || defaulted) {
			open.SetEntry(setting)
			continue
		}
		spec.Withheld = append(spec.Withheld, setting.KeyText())
		if overridden {
			given.SetEntry(override)
		}
		if defaulted {
			given.Branch(sealedDefaults).SetEntry(fallback)
		}
	}
	spec.Settings = value.SettingsToProto(open)
	if given.Len() == 0 {
		return spec, nil
	}
	plain, err := proto.Marshal(value.SettingsToProto(given))
	spec.Sealed = sealer.Seal(plain, machine.Name)
	return spec, err
}

// staysInFiles holds for a machine's secrets, and for what changes along with them while it lives.
func staysInFiles(setting value.Entry) bool {
	return holdsSecret(setting) || setting.KeyText() == awsKeyID || namesAWSLogin(setting)
}

// awsKeyID is half of EC2's credentials, but only at the top level.
const awsKeyID = "id"

func namesAWSLogin(setting value.Entry) bool {
	return setting.KeyText() == "aws_profile" || setting.KeyText() == "role_arn"
}

// Machine completes a spec with the secrets and sdb:// values of the worker's own host.
func (w *Worker) Machine(files *config.Files, spec *pb.Spec) (config.Machine, error) {
	return w.complete(files, spec, nil)
}

// complete is Machine, with some settings taken from the files of today if these have them.
func (w *Worker) complete(files *config.Files, spec *pb.Spec, afresh []string) (config.Machine, error) {
	request := config.Request{Name: spec.GetName(), Profile: spec.GetProfile(), Provider: spec.GetProvider() + ":" + spec.GetDriver()}
	if spec.GetSealed() != nil {
		var given pb.Map
		plain, err := w.Secrets.Open(spec.GetSealed(), spec.GetName())
		if err = errors.Join(err, proto.Unmarshal(plain, &given)); err != nil {
			return config.Machine{}, fmt.Errorf("the request's secrets do not open with this worker's installation secret: %w", err)
		}
		request.Overrides = value.MapFromProto(&given)
		request.Defaults = request.Overrides.Branch(sealedDefaults)
		request.Overrides.Delete(sealedDefaults)
	}
	machine, err := files.Machine(request)
	if err != nil {
		return machine, err
	}
	settings := value.MapFromProto(spec.GetSettings())
	for setting := range machine.Settings.All() {
		_, recorded := settings.Lookup(setting.Key)
		withheld := staysInFiles(setting) || slices.Contains(spec.GetWithheld(), setting.KeyText())
		if !recorded && withheld || slices.Contains(afresh, setting.KeyText()) {
			settings.SetEntry(setting)
		}
	}
	machine.Settings, err = files.ResolveSDB(settings, w.Environment.Getenv)
	return machine, err
}

// existingMachine is Machine for one that exists already, and so may have outlived its profile.
func (w *Worker) existingMachine(files *config.Files, spec *pb.Spec) (config.Machine, error) {
	// These say nothing of the machine itself, and a user changes them to mend a destroy.
	afresh := []string{"wait_for_ip_timeout", "wait_for_ip_interval", "listing_lag", "remove_config_on_destroy"}
	if machine, err := w.complete(files, spec, afresh); err == nil {
		return machine, nil
	}
	spec = proto.CloneOf(spec)
	spec.Profile = ""
	return w.complete(files, spec, afresh)
}
