package local

import "github.com/natron-fleet/natron/value"

type settings struct {
	Isolate bool   `salt:"isolate"`
	Network string `salt:"network"`
}

// isolation is how a machine is kept from the host. The values are stored, and shown as its size.
type isolation string

const (
	privateNetwork isolation = "isolated"
	hostNetwork    isolation = "host-network"
	plainFolder    isolation = "plain-folder"
)

func isolationOf(machine *value.Map) (isolation, error) {
	s := settings{Isolate: true}
	if err := value.Decode(machine, &s); err != nil {
		return "", err
	}
	network, _ := machine.Entry("network")
	switch {
	case s.Network != "" && s.Network != "private" && s.Network != "host":
		return "", value.Errorf(network.Pos, "network must be private or host")
	case !s.Isolate && s.Network == "private":
		return "", value.Errorf(network.Pos, "a private network needs isolation: remove either `network: private` or `isolate: False`")
	case !s.Isolate:
		return plainFolder, nil
	case s.Network == "host":
		return hostNetwork, nil
	}
	return privateNetwork, nil
}
