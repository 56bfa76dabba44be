package digitalocean

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/digitalocean/godo"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
)

// errEmptyAnswer stands for a success that lacks the resource, which a wrong api_root can give.
var errEmptyAnswer = errors.New("the answer is not that of DigitalOcean's API; check api_root")

// refusal returns the API's status and message. Any web server can say 404 while the droplet is still
// billed, so only an answer in JSON counts.
func refusal(err error) (status int, message string) {
	failed, ok := errors.AsType[*godo.ErrorResponse](err)
	if !ok || !strings.Contains(failed.Response.Header.Get("Content-Type"), "json") {
		return 0, ""
	}
	return failed.Response.StatusCode, failed.Message
}

func hasStatus(err error, wanted int) bool {
	status, _ := refusal(err)
	return status == wanted
}

func notFound(err error) bool  { return hasStatus(err, http.StatusNotFound) }
func forbidden(err error) bool { return hasStatus(err, http.StatusForbidden) }

// says goes by the message, since a passing conflict and bad input share one status and id.
func says(err error, words string) bool {
	_, message := refusal(err)
	return strings.Contains(strings.ToLower(message), words)
}

// explain says what was being done, what DigitalOcean answered, and what to do about it.
func (d *driver) explain(err error, doing string) error {
	if err == nil {
		return nil
	}
	answer := err.Error()
	if status, message := refusal(err); status != 0 {
		answer = fmt.Sprintf("%s (%d)", strings.TrimSuffix(message, "."), status)
	} else if failed, ok := errors.AsType[*godo.ErrorResponse](err); ok {
		answer = failed.Response.Status + "; check api_root" // the body may be a whole web page
	}
	text := doing + " at DigitalOcean: " + answer
	switch {
	case says(err, "pending event"):
		err = cloud.ErrBusy
	case hasStatus(err, http.StatusUnauthorized):
		err, text = cloud.CodeCredentials.Mark(err), text+"; check personal_access_token"
	case hasStatus(err, http.StatusTooManyRequests):
		err, text = cloud.CodeThrottled.Mark(err), text+"; the token's requests for this hour are used up, so try again later"
	case says(err, "exceed") && says(err, "limit"):
		err, text = cloud.CodeQuota.Mark(err), text+"; delete what you no longer need, or ask DigitalOcean for a higher limit"
	case forbidden(err):
		err, text = cloud.CodeCredentials.Mark(err), text+"; give the token the scope for this"
	}
	return translate.Failure(err, text, d.token)
}

// explainAbout is explain for a request whose path names a resource, so that "not found" is ErrGone.
func (d *driver) explainAbout(err error, doing, id string) error {
	if notFound(err) {
		return fmt.Errorf("%s %s at DigitalOcean: %w", doing, id, cloud.ErrGone)
	}
	return d.explain(err, doing+" "+id)
}
