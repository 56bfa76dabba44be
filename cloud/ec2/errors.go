package ec2

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
)

// unknownCode is the SDK's code for an error whose body it cannot read.
const unknownCode = "UnknownError"

// plainStatus is the dialect of EC2 and STS. They throttle with 503 and 400, and EC2 says with 500
// that it is out of capacity.
func plainStatus(status int, body []byte) int {
	if status < http.StatusMultipleChoices {
		// The SDK would read any web page as an empty listing.
		if !strings.HasSuffix(rootElement(body), "Response") {
			return http.StatusBadGateway
		}
		return status
	}
	var refusal struct {
		EC2 string `xml:"Errors>Error>Code"`
		STS string `xml:"Error>Code"`
	}
	_ = xml.Unmarshal(body, &refusal) // without a code, the status stands
	if _, throttled := retry.DefaultThrottleErrorCodes[refusal.EC2+refusal.STS]; throttled {
		return http.StatusTooManyRequests
	}
	if strings.HasPrefix(refusal.EC2, "Insufficient") {
		return http.StatusConflict
	}
	return status
}

func rootElement(document []byte) string {
	for decoder := xml.NewDecoder(bytes.NewReader(document)); ; {
		token, err := decoder.Token()
		if start, ok := token.(xml.StartElement); ok || err != nil {
			return start.Name.Local
		}
	}
}

// codeOf returns the code with which a request was refused, or nothing if it was not.
func codeOf(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

func notFound(err error) bool { return strings.HasSuffix(codeOf(err), ".NotFound") }

// answerOf leaves out the SDK's layers of wrapping.
func answerOf(err error) string {
	if missing, ok := errors.AsType[credentialsError](err); ok {
		return missing.Error()
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Error()
	}
	refusal, refused := errors.AsType[smithy.APIError](err)
	if _, garbled := errors.AsType[*smithy.DeserializationError](err); garbled || codeOf(err) == unknownCode {
		return "the answer is not that of the AWS API; check endpoint and any proxy"
	} else if !refused {
		return err.Error()
	}
	// What follows is a kilobyte that only another API call can read.
	message, _, _ := strings.Cut(refusal.ErrorMessage(), " Encoded authorization failure message")
	return fmt.Sprintf("%s (%s)", strings.TrimSuffix(message, "."), refusal.ErrorCode())
}

// explain says what was being done, what EC2 answered, and what to do about it.
func (d *driver) explain(err error, doing string) error {
	if err == nil {
		return nil
	}
	text := fmt.Sprintf("%s at EC2 in %s: %s", doing, d.Region, answerOf(err))
	switch code := codeOf(err); {
	case code == "IncorrectInstanceState", code == "IncorrectState", code == "VolumeInUse", code == "DependencyViolation":
		err = cloud.ErrBusy
	case code == "AuthFailure", code == "InvalidClientTokenId", code == "SignatureDoesNotMatch", code == "RequestExpired", code == "ExpiredToken":
		err, text = cloud.CodeCredentials.Mark(err), text+"; check id and key, this host's clock, and that the account has the region enabled"
	case code == "UnauthorizedOperation":
		err, text = cloud.CodeCredentials.Mark(err), text+"; allow this in the IAM policy of the credentials"
	case code == "RequestLimitExceeded":
		err, text = cloud.CodeThrottled.Mark(err), text+"; lower api_rate_limit or pool_size, and try again"
	case strings.HasSuffix(code, "LimitExceeded"):
		err, text = cloud.CodeQuota.Mark(err), text+"; delete what you no longer need, or ask for a higher quota"
	case strings.HasPrefix(code, "Insufficient"):
		err, text = cloud.CodeCapacity.Mark(err), text+"; try again later, or choose another size, zone or subnet"
	}
	return translate.Failure(err, text, d.Key)
}

// explainAbout is explain for a request that names one resource, so that "not found" is ErrGone.
func (d *driver) explainAbout(err error, doing, id string) error {
	if notFound(err) {
		return d.gone(id)
	}
	return d.explain(err, doing+" "+id)
}

func (d *driver) gone(id string) error {
	return fmt.Errorf("%s at EC2 in %s: %w", id, d.Region, cloud.ErrGone)
}

// explainCreate is explain for a request that makes something. Unless EC2 refused it, it may have
// taken effect. So has an earlier one, if the refusal has the code taken.
func (d *driver) explainCreate(err error, doing, taken string) error {
	_, unsent := errors.AsType[credentialsError](err)
	if code := codeOf(err); !unsent && (code == "" || code == unknownCode || code == taken) {
		return translate.Failure(cloud.ErrUnsure, d.explain(err, doing).Error(), "")
	}
	return d.explain(err, doing)
}
