package translate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/natron-fleet/natron/cloud"
)

// Failure words a failed request for the user. It keeps the cause for errors.Is, and hides the token
// should the provider quote it.
func Failure(cause error, text, token string) error {
	// Anything shorter is a placeholder, and would match ordinary words.
	if len(token) >= 8 {
		text = strings.ReplaceAll(text, token, "[token]")
	}
	return &failure{text, cause}
}

type failure struct {
	text  string
	cause error
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.cause }

// Busyf returns an ErrBusy that says what is being waited for.
func Busyf(format string, args ...any) error {
	return &failure{fmt.Sprintf(format, args...), cloud.ErrBusy}
}

// AskAgain turns ErrUnsure into ErrBusy, for a step that looks before it acts and so is safe to repeat.
func AskAgain(err error) error {
	if errors.Is(err, cloud.ErrUnsure) {
		return Busyf("%v", err)
	}
	return err
}

// Exists turns the outcome of fetching a resource into the answer of Driver.Exists.
func Exists(err error) (bool, error) {
	if errors.Is(err, cloud.ErrGone) {
		return false, nil
	}
	return err == nil, err
}
