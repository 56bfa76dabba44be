package user

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

const redacted = value.String("XXX-REDACTED-XXX")

// secrets is the arguments of user.present that concern /etc/shadow.
type secrets struct {
	Password string `salt:"password"`
	Hash     bool   `salt:"hash_password"`
	Enforce  *bool  `salt:"enforce_password"`
	Empty    bool   `salt:"empty_password"`
	Lock     *bool  `salt:"password_lock"`
	Date     *int64 `salt:"date"`
	MinDays  *int64 `salt:"mindays"`
	MaxDays  *int64 `salt:"maxdays"`
	WarnDays *int64 `salt:"warndays"`
	Inactive *int64 `salt:"inactdays"`
	Expire   *int64 `salt:"expire"`
}

// age is a field of /etc/shadow that counts days, with its name in Salt and its option of chage.
type age struct {
	name, flag string
	wanted     *int64
}

// ages are in the order of the file, from its third field.
func (s secrets) ages() []age {
	return []age{
		{"lstchg", "--lastday", s.Date}, {"min", "--mindays", s.MinDays}, {"max", "--maxdays", s.MaxDays},
		{"warn", "--warndays", s.WarnDays}, {"inact", "--inactive", s.Inactive}, {"expire", "--expiredate", s.Expire},
	}
}

// findShadow returns a row of empty fields if the user has none.
func findShadow(name string) ([]string, error) {
	rows, err := shadowTable().local()
	if i := slices.IndexFunc(rows, func(row []string) bool { return row[0] == name }); i >= 0 {
		return rows[i], nil
	}
	return make([]string, shadowTable().fields), err
}

func (s secrets) check() error {
	if !s.Hash && strings.ContainsAny(s.Password, ":\r\n") {
		return errors.New("password must be a hash, which has no colon or line break; for plain text, set hash_password")
	}
	return nil
}

// wantedHash returns what the password field should hold. A leading ! locks it.
func (s secrets) wantedHash(current string) string {
	wanted, unlocked := current, strings.TrimLeft(current, "!")
	switch unset := unlocked == "" || unlocked == "*"; {
	case s.Empty:
		wanted = ""
	case s.Password == "" || s.Enforce != nil && !*s.Enforce && !unset:
	case !s.Hash:
		wanted = s.Password
	case hashMatches(unlocked, s.Password):
		wanted = unlocked
	default:
		wanted = newHash(s.Password)
	}
	unlocked = strings.TrimLeft(wanted, "!")
	switch {
	case s.Lock != nil && *s.Lock && unlocked == wanted:
		return "!" + wanted
	case s.Lock != nil && !*s.Lock && unlocked != "": // else anyone could log in
		return unlocked
	}
	return wanted
}

// plan adds what it takes to bring the user's row into line.
func (s secrets) plan(p *plan, name string) error {
	if s == (secrets{}) {
		return nil
	}
	row, err := findShadow(name)
	if err != nil {
		return err
	}
	hash := s.wantedHash(row[1])
	if hash != row[1] {
		p.changes.Set("passwd", redacted)
		p.commands = append(p.commands, setHash(name, hash))
	}
	var flags []string
	for i, age := range s.ages() {
		// A new password also sets the date of the last change.
		if age.wanted != nil && (*age.wanted != number(row[2+i]) || i == 0 && hash != row[1]) {
			p.changes.Set(age.name, value.Int(*age.wanted))
			flags = append(flags, age.flag, strconv.FormatInt(*age.wanted, 10))
		}
	}
	p.add("chage", flags, name)
	return nil
}

func setHash(name, hash string) process.Command {
	return process.Command{Argv: []string{"chpasswd", "--encrypted"}, Stdin: name + ":" + hash + "\n"}
}

func shadowInfo(_ context.Context, _ *execution.Host, p nameParameters) (value.Value, error) {
	row, err := findShadow(p.Name)
	info := value.NewMap()
	info.Set("name", value.String(row[0]))
	info.Set("passwd", value.String(row[1]))
	for i, age := range (secrets{}).ages() {
		if info.Set(age.name, value.Int(number(row[2+i]))); row[0] == "" {
			info.Set(age.name, value.String(""))
		}
	}
	return info, err
}

type passwordParameters struct {
	Name string `salt:"name"`
	Hash string `salt:"password"`
}

func setPassword(ctx context.Context, _ *execution.Host, p passwordParameters) (value.Value, error) {
	if p.Hash == "" {
		return nil, errors.New("needs the hash of a password, such as shadow.gen_password gives")
	}
	if err := errors.Join(checkName("user", p.Name), secrets{Password: p.Hash}.check()); err != nil {
		return nil, err
	}
	_, err := setHash(p.Name, p.Hash).Output(ctx)
	return value.Bool(true), err
}

type hashParameters struct {
	Password  string `salt:"password"`
	Salt      string `salt:"crypt_salt"`
	Algorithm string `salt:"algorithm"`
}

func generateHash(_ context.Context, _ *execution.Host, p hashParameters) (value.Value, error) {
	if p.Algorithm != "" && p.Algorithm != "sha512" {
		return nil, errors.New("the only algorithm is sha512")
	}
	if p.Salt == "" {
		return value.String(newHash(p.Password)), nil
	}
	return value.String(crypt(p.Password, p.Salt)), nil
}
