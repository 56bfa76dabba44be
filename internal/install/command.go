package install

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

// Exit codes of Command besides 0 and 1, from sysexits.h.
const (
	exitUsage = 64
	// ExitShuttingDown means that the host is going down; the same command can work once it is back.
	ExitShuttingDown = 75
	// ExitOvertaken means that the host has got another minion than the one in Request.Over.
	ExitOvertaken = 76
)

const maxRequestSize = 32 << 20

// Request is a minion to install. The running executable becomes its binary.
type Request struct {
	ID        string `json:"id"`
	PublicKey string `json:"public_key"`
	// Config is a YAML mapping. The installer sets id and root_dir in it.
	Config []byte `json:"config"`
	Key    []byte `json:"key"`
	CA     []byte `json:"ca"`
	// SHA256 is the checksum that the running executable must have, in hex.
	SHA256 string `json:"sha256"`
	// HomeOnly keeps everything under $HOME, even for root, and registers nothing outside it.
	HomeOnly bool `json:"home_only"`
	// LoginHome is the home of the user who logged in, where an earlier install may be.
	LoginHome string `json:"login_home"`
	// Replace sets aside the grains and drop-in settings of the host's earlier minion.
	Replace bool `json:"replace,omitempty"`
	// Over, if set, is the public key of the only minion that may be replaced. An empty one means none.
	Over *string `json:"over,omitempty"`
}

// Encode returns what the install command reads: one word, which any shell's echo leaves alone.
func (r Request) Encode() string {
	data, _ := json.Marshal(r) // Text, bytes and booleans always encode.
	return base64.StdEncoding.EncodeToString(data)
}

// Result is what the install command prints, as one line of JSON.
type Result struct {
	// Init is what starts the minion at boot: one of the Init constants.
	Init    string   `json:"init"`
	Notices []string `json:"notices,omitempty"`
}

// Command runs the minion's install or uninstall subcommand, named by args[0], and returns its exit code.
func Command(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if len(args) == 0 || (args[0] != "install" && args[0] != "uninstall") {
		fmt.Fprintln(stderr, "usage: natron-minion install | uninstall")
		return exitUsage
	}
	flags := flag.NewFlagSet(Name+" "+args[0], flag.ContinueOnError)
	flags.SetOutput(stderr)
	run := func() error { return installCommand(stdin, stdout) }
	if args[0] == "uninstall" {
		homeOnly := flags.Bool("home", false, "as root, remove the minion under $HOME and not the system's")
		publicKey := flags.String("if-key", "", "remove the minion only if this is its public `key`")
		run = func() error { return uninstallCommand(*homeOnly, *publicKey, stdout) }
	}
	if err := flags.Parse(args[1:]); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return exitUsage
	}
	if flags.NArg() > 0 {
		fmt.Fprintf(stderr, "%s takes no argument such as %q\n", flags.Name(), flags.Arg(0))
		return exitUsage
	}

	// A dropped SSH connection must not end the work half-way.
	swallowed := make(chan os.Signal, 1)
	signal.Notify(swallowed, syscall.SIGHUP, syscall.SIGPIPE)
	defer signal.Stop(swallowed)

	err := run()
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, err)
	if errors.Is(err, errShuttingDown) {
		return ExitShuttingDown
	}
	if errors.Is(err, errOvertaken) {
		return ExitOvertaken
	}
	return 1
}

func installCommand(stdin io.Reader, stdout io.Writer) error {
	var request Request
	encoded := base64.NewDecoder(base64.StdEncoding, io.LimitReader(stdin, maxRequestSize))
	if json.NewDecoder(encoded).Decode(&request) != nil {
		return errors.New("standard input holds no install request; this command is run by a deploy, so use `natron cloud`")
	}
	result, err := Install(request)
	if err != nil {
		return err
	}
	return json.NewEncoder(stdout).Encode(result)
}

func uninstallCommand(homeOnly bool, publicKey string, stdout io.Writer) error {
	layout, err := ownLayout(homeOnly)
	if err != nil {
		return err
	}
	removed, err := uninstall(layout, publicKey)
	switch {
	case err != nil:
		return err
	case removed:
		fmt.Fprintln(stdout, "Removed the minion in", layout.ConfigDir())
	case layout.Home != "" && !homeOnly && exists(Layout{}.RecordPath()):
		return errors.New("the minion here is installed for the whole system; run this command as root")
	default:
		fmt.Fprintln(stdout, "No such minion is installed in", layout.ConfigDir())
	}
	return nil
}
