// Package source finds and fetches what a state's source names: salt://, http(s)://, file:// or a
// local path.
//
// Nothing is transferred until its content is needed, and content that does not have the expected
// hash is never handed out. Errors show a URL without its password or query.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

// MaxText is the size of the largest file that is read into memory.
const MaxText = 64 << 20

// Spec is the arguments that name a source. A state embeds it in its own.
type Spec struct {
	// Source is a URL, or a list whose first existing item counts. An item may be {URL: HASH}.
	Source value.Value `salt:"source"`
	// Hash is a hash, or the URL of a list of hashes, in which HashName picks the line.
	Hash     string `salt:"source_hash"`
	HashName string `salt:"source_hash_name"`
	// SkipVerify allows a download that has no hash.
	SkipVerify bool   `salt:"skip_verify"`
	VerifySSL  *bool  `salt:"verify_ssl"`
	Env        string `salt:"saltenv"`
}

// Given reports whether there is a source at all.
func (s Spec) Given() bool { return s.Source != nil && value.Truthy(s.Source) }

// Unverified returns the Spec of a URL whose content may be anything.
func Unverified(address string) Spec { return Spec{Source: value.String(address), SkipVerify: true} }

// File is a source that exists, or a download whose hash is known.
type File struct {
	// URL is as the user wrote it.
	URL string
	// Env and Served are set for salt://.
	Env    string
	Served execution.File
	// Mode is nil for a download.
	Mode *safefile.Mode

	host     *execution.Host
	digest   digest.Digest
	local    string
	insecure bool
}

// Missing is the error for a source that does not exist. It wraps fs.ErrNotExist.
type Missing struct {
	Message string
	// Local says that an earlier state might yet make the file.
	Local bool
}

func (m *Missing) Error() string { return m.Message }
func (m *Missing) Unwrap() error { return fs.ErrNotExist }

// Find returns the first source that exists.
func (s Spec) Find(ctx context.Context, host *execution.Host) (*File, error) {
	if !s.Given() {
		return nil, errors.New("needs a source")
	}
	candidates := value.Entry{Value: s.Source}.Items()
	all := &Missing{Message: "none of the sources exists:"}
	for i, candidate := range candidates {
		one := s
		if pair, ok := candidate.Value.(*value.Map); ok && pair.Len() == 1 {
			one.Hash, _ = pair.Entries()[0].Text()
			candidate.Value = pair.Entries()[0].Key
		}
		address, ok := candidate.Text()
		if !ok {
			return nil, fmt.Errorf("a source must be a URL or a path, not %s", candidate.Value.TypeName())
		}
		file, err := one.find(ctx, host, address)
		if err == nil && isDownload(address) && i < len(candidates)-1 {
			_, err = file.Path(ctx)
		}
		missing, isMissing := errors.AsType[*Missing](err)
		if !isMissing || len(candidates) == 1 {
			return file, err
		}
		all.Message, all.Local = all.Message+"\n"+missing.Message, all.Local || missing.Local
	}
	return nil, all
}

// Path finds a source and returns a local file with its content, which the caller must not change.
func (s Spec) Path(ctx context.Context, host *execution.Host) (string, error) {
	file, err := s.Find(ctx, host)
	if err != nil {
		return "", err
	}
	return file.Path(ctx)
}

// Text finds a source and returns its content.
func (s Spec) Text(ctx context.Context, host *execution.Host) (string, error) {
	file, err := s.Find(ctx, host)
	if err != nil {
		return "", err
	}
	return file.Text(ctx)
}

func (s Spec) find(ctx context.Context, host *execution.Host, address string) (file *File, err error) {
	switch local := strings.TrimPrefix(address, "file://"); {
	case isDownload(address) && s.Hash == "" && !s.SkipVerify:
		return nil, fmt.Errorf("cannot verify %s: set source_hash, or skip_verify to True", Redact(address))
	case isDownload(address):
		file = &File{URL: address, host: host, insecure: s.VerifySSL != nil && !*s.VerifySSL}
	case strings.HasPrefix(address, "salt://"):
		file, err = findServed(ctx, host, address, s.Env)
	case filepath.IsAbs(local):
		file, err = findLocal(host, address, local)
	default:
		return nil, fmt.Errorf("the source %s is not supported: use salt://, http://, https://, file:// or an absolute path", Redact(address))
	}
	if err != nil || s.Hash == "" || s.SkipVerify {
		return file, err
	}
	want, err := s.expectedHash(ctx, host, address)
	if err == nil && !isDownload(address) && want != file.digest {
		err = file.verify(ctx, want)
	}
	file.digest = want
	return file, err
}

// ParseSalt splits a salt:// URL. An environment in the URL wins over env, and that over the job's.
func ParseSalt(host *execution.Host, address, env string) (environment, path string, ok bool) {
	rest, ok := strings.CutPrefix(address, "salt://")
	path, inURL, _ := strings.Cut(rest, "?saltenv=")
	return cmp.Or(inURL, env, host.Env, "base"), strings.Trim(strings.TrimPrefix(path, "|"), "/"), ok
}

func findServed(ctx context.Context, host *execution.Host, address, env string) (*File, error) {
	env, path, _ := ParseSalt(host, address, env)
	served, err := host.Files.Stat(ctx, env, path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && served.Mode.IsDir() {
		return nil, &Missing{Message: fmt.Sprintf("Source file %s not found in saltenv '%s'", address, env)}
	} else if err != nil {
		return nil, err
	}
	file := Served(host, env, served)
	file.URL = address
	return file, nil
}

// Served returns the source for an entry of the file server.
func Served(host *execution.Host, env string, served execution.File) *File {
	return &File{
		URL: "salt://" + served.Path, Env: env, Served: served, Mode: new(safefile.ModeOf(served.Mode)),
		host: host, digest: digest.Digest{Algorithm: digest.Default, Hex: served.SHA256},
	}
}

func findLocal(host *execution.Host, address, path string) (*File, error) {
	info, err := safefile.Stat(path, true)
	if err != nil {
		return nil, err
	} else if !info.IsFile() {
		return nil, &Missing{Message: fmt.Sprintf("Local file source %s does not exist", path), Local: true}
	}
	return &File{URL: address, Mode: &info.Mode, host: host, local: path}, nil
}

// Redact returns a URL without what may be a secret.
func Redact(address string) string {
	scheme, _, isURL := strings.Cut(address, "://")
	if !isURL || scheme == "salt" {
		return address
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return scheme + "://..."
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}

// Path returns a local file with the content, which the caller must not change.
func (f *File) Path(ctx context.Context) (_ string, err error) {
	switch {
	case f.local != "":
	case f.Env == "":
		err = f.download(ctx)
	default:
		var paths []string
		if paths, err = f.host.Files.Fetch(ctx, f.Env, f.Served); err == nil {
			f.local = paths[0]
		}
	}
	return f.local, err
}

// Fetch gets many files of one environment in few round trips.
func Fetch(ctx context.Context, files []*File) error {
	if len(files) == 0 {
		return nil
	}
	served := make([]execution.File, len(files))
	for i, file := range files {
		served[i] = file.Served
	}
	paths, err := files[0].host.Files.Fetch(ctx, files[0].Env, served...)
	for i, path := range paths {
		files[i].local = path
	}
	return err
}

// Read passes the content to use. If that is not what Digest said, reading it ends in an error.
func (f *File) Read(ctx context.Context, use func(io.Reader) error) error {
	path, err := f.Path(ctx)
	if err != nil {
		return err
	}
	open := safefile.Open
	if f.Env != "" {
		open = os.Open
	}
	file, err := open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var content io.Reader = file
	if f.digest.Hex != "" {
		if content, err = f.digest.Verifying(file); err != nil {
			return err
		}
	}
	err = use(content)
	if mismatch, ok := errors.AsType[*digest.Mismatch](err); ok {
		return fmt.Errorf("%s changed during this job; run it again: %w", Redact(f.URL), mismatch)
	}
	return err
}

// Text returns the content.
func (f *File) Text(ctx context.Context) (text string, err error) {
	err = f.Read(ctx, func(content io.Reader) error {
		text, err = ReadText(Redact(f.URL), content)
		return err
	})
	return text, err
}

// ReadText reads up to MaxText bytes. The name is for the error past that.
func ReadText(name string, content io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(content, MaxText+1))
	if len(text) > MaxText {
		return "", fmt.Errorf("%s is larger than %d MiB, the limit for a file that is used as text", name, MaxText>>20)
	}
	return string(text), err
}

// Digest returns the content's hash, with no transfer if the file server or source_hash gave it.
func (f *File) Digest(ctx context.Context) (digest.Digest, error) {
	if f.digest.Hex == "" {
		found, err := f.hash(ctx, digest.Default)
		if err != nil {
			return digest.Digest{}, err
		}
		f.digest = found
	}
	return f.digest, nil
}

func (f *File) hash(ctx context.Context, algorithm string) (found digest.Digest, err error) {
	err = f.Read(ctx, func(content io.Reader) error {
		found, err = digest.Of(algorithm, content)
		return err
	})
	return found, err
}

func (f *File) verify(ctx context.Context, want digest.Digest) error {
	got, err := f.hash(ctx, want.Algorithm)
	if err == nil && got != want {
		return f.wrongHash(&digest.Mismatch{Want: want, Got: got})
	}
	return err
}

func (f *File) wrongHash(mismatch *digest.Mismatch) error {
	return fmt.Errorf("%s does not match source_hash: %w", Redact(f.URL), mismatch)
}
