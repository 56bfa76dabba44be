package cloud

import (
	"errors"
	"strings"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/deploy"
	pb "github.com/natron-fleet/natron/proto"
)

// Code is the kind of a failure. Events and metrics show it, so its spellings never change.
type Code string

// The codes with which a driver says why its provider refused a request.
const (
	CodeCredentials Code = "credentials"
	CodeQuota       Code = "quota"
	CodeCapacity    Code = "capacity"
	CodeThrottled   Code = "throttled"
)

const (
	codeProvider    Code = "provider"
	codeUnreachable Code = "ssh_unreachable"
	codeGateway     Code = "ssh_gateway"
	codeHostKey     Code = "ssh_host_key"
	codeLogin       Code = "ssh_login"
	codeScript      Code = "script"
	codeMinion      Code = "minion"
	codeRequirement Code = "requirement"
	codeCancelled   Code = "cancelled"
	codeOther       Code = "other"
)

// Mark gives an error this code, in place of any that it had. Nil stays nil.
func (c Code) Mark(err error) error {
	if err == nil {
		return nil
	}
	return marked{err, c}
}

type marked struct {
	error
	code Code
}

func (m marked) Unwrap() error { return m.error }

func codeOf(err error) Code {
	switch known, ok := errors.AsType[marked](err); {
	case ok:
		return known.code
	case errors.Is(err, errOutage), errors.Is(err, ErrUnsure), errors.Is(err, errTimeUp):
		return codeProvider
	case errors.Is(err, deploy.ErrGateway):
		return codeGateway
	case errors.Is(err, deploy.ErrUnreachable), errors.Is(err, deploy.ErrConnectionLost):
		return codeUnreachable
	case errors.Is(err, deploy.ErrHostKey):
		return codeHostKey
	case errors.Is(err, deploy.ErrLoginRefused), errors.Is(err, deploy.ErrPrivilege):
		return codeLogin
	}
	return codeOther
}

func failureOf(machine *pb.Machine, cause error) *pb.Failure {
	failure := &pb.Failure{Phase: bus.PhaseName(machine.GetPhase()), Cause: wireText(cause.Error()), Code: string(codeOf(cause))}
	if machine.GetPhase() == pb.Phase_PHASE_ADOPTING {
		return failure
	}
	for _, resource := range machine.GetResources() {
		failure.Remaining = append(failure.Remaining, resource.Describe())
	}
	if machine.GetAttempt() != "" {
		failure.Remaining = append(failure.Remaining, "perhaps a "+machine.GetAttempt()+", which the provider did not confirm")
	}
	return failure
}

// wireText is for words from a host or a provider, since protobuf takes only UTF-8.
func wireText(text string) string { return strings.ToValidUTF8(text, "?") }
