package scaleway

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

// errEmptyAnswer stands for a success that lacks the resource, which a wrong api_root can give.
var errEmptyAnswer = errors.New("the answer is not that of Scaleway's API; check api_root")

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func status(err error) int {
	if response, ok := errors.AsType[*scw.ResponseError](err); ok {
		return response.StatusCode
	}
	return 0
}

// notFound does not go by the status: any web server answers 404, while the machine is still billed.
func notFound(err error) bool { return is[*scw.ResourceNotFoundError](err) }

func forbidden(err error) bool {
	return is[*scw.PermissionsDeniedError](err) || status(err) == http.StatusForbidden
}

func inUse(err error) bool {
	failed, ok := errors.AsType[*scw.PreconditionFailedError](err)
	return ok && failed.Precondition == "resource_still_in_use"
}

// explain says what was being done, what Scaleway answered, and what to do about it.
func (d *driver) explain(err error, doing string) error {
	if err == nil {
		return nil
	}
	text := doing + " at Scaleway: " + strings.ReplaceAll(err.Error(), "scaleway-sdk-go: ", "")
	switch {
	case is[*scw.TransientStateError](err), inUse(err):
		err = cloud.ErrBusy
	case is[*scw.DeniedAuthenticationError](err), status(err) == http.StatusUnauthorized:
		err, text = cloud.CodeCredentials.Mark(err), text+"; check token, which must be the secret key of a current API key"
	case forbidden(err):
		err, text = cloud.CodeCredentials.Mark(err), text+"; check the project, and that the API key has InstancesFullAccess and BlockStorageFullAccess there"
	case is[*scw.QuotasExceededError](err):
		err, text = cloud.CodeQuota.Mark(err), text+"; delete what you no longer need, or ask Scaleway for a higher quota"
	case is[*scw.OutOfStockError](err):
		err, text = cloud.CodeCapacity.Mark(err), text+"; choose another size or location, or try later"
	case status(err) == http.StatusNotFound:
		text += "; check api_root"
	}
	return translate.Failure(err, text, d.token)
}

// explainAbout is explain for a request whose path names a resource, so that "not found" is ErrGone.
func (d *driver) explainAbout(err error, doing string, resource *pb.Resource) error {
	if notFound(err) {
		return fmt.Errorf("%s in %s: %w", resource.GetId(), resource.GetZone(), cloud.ErrGone)
	}
	return d.explain(err, doing+" "+resource.GetId())
}
