package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

type issueFlags struct{ role, pattern, expires, address, file string }

// issuedFiles are where a credential goes. Only the watch role gets the two that a stock client reads.
type issuedFiles struct{ credential, nkey, ca string }

func (a *app) issueCommand() *cobra.Command {
	var f issueFlags
	command := &cobra.Command{
		Use:   "issue NAME --role ROLE",
		Short: "Make a credential, and write it to NAME.cred",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError("name one credential, and quote its pattern so that the shell leaves it alone")
			}
			access, err := f.access(args[0])
			if err != nil {
				return err
			}
			return a.withMaster(func(master *client.Client) error { return a.issue(command.Context(), master, access, f) })
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.role, "role", "", "watch (events), operate (also jobs and machines) or admin (also keys and credentials)")
	flags.StringVar(&f.pattern, "pattern", "", "the `tags` that watch may see, such as 'salt/cloud/*/created'; * is one segment, or at the end all the rest (default all)")
	flags.StringVar(&f.expires, "expires", "", "end it after a `time` such as 12h or 90d (default never)")
	flags.StringVar(&f.address, "address", "", "the `HOST[:PORT]` that its holder dials (default the master's advertise)")
	flags.StringVar(&f.file, "file", "", "write it to this `path` (default NAME.cred)")
	return command
}

func (f issueFlags) access(name string) (client.Access, error) {
	access := client.Access{
		Name: name, Role: pb.Role(pb.Role_value["ROLE_"+strings.ToUpper(f.role)]), Pattern: bus.Pattern(f.pattern), Lifetime: parseAge(f.expires),
	}
	if access.Role == pb.Role_ROLE_WATCH {
		access.Pattern = cmp.Or(access.Pattern, bus.EveryTag)
	}
	switch _, err := settings.HostPort(f.address, settings.DefaultBusPort); {
	case access.Role == pb.Role_ROLE_UNSPECIFIED:
		return access, usageError("give --role watch, operate or admin")
	case f.expires != "" && access.Lifetime <= 1:
		return access, usageError("--expires takes a length of time, such as 30m, 12h or 90d")
	case f.address != "" && err != nil:
		return access, usageError("--address: %v", err)
	}
	return access, nil
}

func (a *app) issue(ctx context.Context, master *client.Client, access client.Access, f issueFlags) error {
	files := issuedFiles{credential: cmp.Or(f.file, filepath.Base(access.Name)+".cred")}
	if stem := strings.TrimSuffix(files.credential, ".cred"); access.Role == pb.Role_ROLE_WATCH {
		files.nkey, files.ca = stem+".nk", stem+".ca.pem"
	}
	// The key exists only here, so there must be a place for it before the master accepts it.
	release, err := reserve(files.credential, files.nkey, files.ca)
	if err != nil {
		return err
	}
	credential, err := master.Issue(ctx, access)
	if err != nil {
		release()
		return err
	}
	advertised := credential.Address
	if f.address != "" {
		credential.Address, err = withUsualPort(f.address, advertised)
	}
	if err = cmp.Or(err, files.write(credential)); err != nil {
		release()
		return fmt.Errorf("%w; run `natron access revoke %s`, and issue it again", err, access.Name)
	}
	a.noteAddress(credential.Address, advertised, files)
	return a.showIssued(credential, access, files)
}

// withUsualPort gives an address that has no port that of the master, or of a cluster's first node.
func withUsualPort(address, advertised string) (string, error) {
	first, _, _ := strings.Cut(advertised, ",")
	_, port, _ := net.SplitHostPort(first)
	usual, _ := strconv.Atoi(port)
	return settings.HostPort(address, usual)
}

// reserve makes empty private files where there are none, and returns what removes them again.
func reserve(paths ...string) (release func(), err error) {
	var made []string
	release = func() {
		for _, path := range made {
			os.Remove(path)
		}
	}
	for _, path := range paths {
		if path == "" {
			continue
		}
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if errors.Is(err, fs.ErrExist) {
			err = fmt.Errorf("%s exists: remove it, or choose another place with --file", path)
		}
		if err != nil {
			release()
			return nil, err
		}
		file.Close()
		made = append(made, path)
	}
	return release, nil
}

func (f issuedFiles) write(credential bus.Credential) error {
	if err := credential.Write(f.credential); err != nil || f.nkey == "" {
		return err
	}
	return errors.Join(os.WriteFile(f.nkey, []byte(credential.Seed+"\n"), 0o600), os.WriteFile(f.ca, []byte(credential.CA), 0o600))
}

func (a *app) noteAddress(address, advertised string, files issuedFiles) {
	host, _, _ := net.SplitHostPort(address)
	advertisedHost, _, _ := net.SplitHostPort(advertised)
	switch {
	case net.ParseIP(host).IsLoopback() && address == advertised:
		a.say("Its address, %s, works only on the master's host. For another computer, change it in the file, or issue with --address or with `advertise` set on the master.", address)
	case files.nkey != "" && host != advertisedHost:
		a.say("A stock NATS client checks the name %s against the master's certificate, which has it only if it is the master's host name, `interface` or `advertise`.", host)
	}
}

func (a *app) showIssued(credential bus.Credential, access client.Access, files issuedFiles) error {
	fields := value.NewMap()
	fields.Set("user", value.String(credential.Principal))
	fields.Set("role", value.String(bus.RoleName(access.Role)))
	fields.Set("address", value.String(credential.Address))
	fields.Set("credential", value.String(files.credential))
	use := "natron --credential " + shellescape.Quote(files.credential) + " exec '*' test.ping"
	if files.nkey != "" {
		use = "natron --credential " + shellescape.Quote(files.credential) + " events"
		fields.Set("nkey", value.String(files.nkey))
		fields.Set("ca", value.String(files.ca))
		fields.Set("subject", value.String(access.Pattern.Subject()))
		use += "\n  " + shellescape.QuoteCommand([]string{
			"nats", "--server", "tls://" + credential.Address, "--nkey", files.nkey, "--tlsca", files.ca, "subscribe", access.Pattern.Subject(),
		})
	}
	if !a.printing.forPeople() {
		return a.printing.print(fields)
	}
	_, err := fmt.Fprintf(a.printing.to, "Issued %s with the role %s. Keep its files secret; the master has no copy. To use it:\n  %s\n", access.Name, bus.RoleName(access.Role), use)
	return err
}
