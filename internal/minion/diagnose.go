package minion

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/diagnosis"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// probePatience outlasts two lost SYNs, and the three seconds after which Linux gives up on a neighbour.
const probePatience = 4 * time.Second

// DiagnoseCommand is `natron-minion diagnose`. It changes nothing, and takes no job.
func DiagnoseCommand(args []string, stdout, stderr io.Writer) int {
	flags := pflag.NewFlagSet("natron-minion diagnose", pflag.ContinueOnError)
	dir := flags.StringP("config-dir", "c", "", settings.DirHelp)
	asJSON := flags.Bool("json", false, "print the findings as one line of JSON")
	flags.Usage = func() {
		fmt.Fprintf(stdout, "Usage:\n  natron-minion diagnose   find out why the master cannot be reached\n\nFlags:\n%s", flags.FlagUsages())
	}
	err := flags.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	} else if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if err != nil {
		fmt.Fprintf(stderr, "natron-minion diagnose: %v; see --help\n", err)
		return 64
	}
	report := diagnose(context.Background(), *dir)
	if *asJSON {
		_ = json.NewEncoder(stdout).Encode(report)
	} else {
		for _, finding := range append(report.Masters, report.Minion) {
			fmt.Fprintln(stdout, finding)
		}
	}
	return min(len(report.Faults()), 1)
}

func diagnose(ctx context.Context, dir string) diagnosis.Report {
	l, err := installedLink(dir)
	if err != nil {
		return diagnosis.Report{Minion: diagnosis.Finding{Cause: diagnosis.Setup, Lasting: true, Text: "the minion cannot start: " + err.Error(),
			Next: "mend that, or if the minion is another user's, ask as that user"}}
	}
	configured := l.config.Settings
	report := diagnosis.Report{Masters: make([]diagnosis.Finding, len(configured.Masters))}
	report.PublicKey, _ = l.config.Key.PublicKey() // newLink has read it.
	var probes sync.WaitGroup
	for i, master := range configured.Masters {
		probes.Go(func() { report.Masters[i] = l.probe(ctx, master) })
	}
	probes.Wait()
	report.Minion = diagnosis.Finding{Text: "the minion is running"}
	if !install.Running(configured.DataDir()) {
		report.Minion = diagnosis.Finding{Cause: diagnosis.Stopped, Text: "the minion is not running: it crashed, was killed or was stopped",
			Next: "read its log, and look for a lack of memory in the kernel's"}
	}
	return report
}

func installedLink(dir string) (*link, error) {
	dir, err := settings.Dir(dir)
	if err != nil {
		return nil, err
	}
	configured, err := settings.LoadMinion(dir)
	if err != nil {
		return nil, err
	}
	config, err := installed(configured, nil, zap.NewNop())
	if err != nil {
		return nil, err
	}
	return newLink(config)
}

func (l *link) probe(ctx context.Context, master string) diagnosis.Finding {
	configured := l.config.Settings
	prober := diagnosis.Prober{Dial: new(net.Dialer).DialContext, Proxy: configured.MasterProxy, CA: l.config.CA, Patience: probePatience, Now: time.Now}
	finding := prober.Probe(ctx, master)
	switch finding.Cause {
	case diagnosis.None:
		return l.tryKey(ctx, finding)
	case diagnosis.Name, diagnosis.Route, diagnosis.Port, diagnosis.Firewall:
		if other := otherProxy(configured); other != "" {
			finding.Text += " (the minion connects directly, although " + other + " is set)"
			finding.Next += "; to go through a proxy, set master_proxy in the minion's configuration"
		}
	default:
	}
	return finding
}

// tryKey logs in and says no hello, so the master sends this connection nothing.
func (l *link) tryKey(ctx context.Context, reached diagnosis.Finding) diagnosis.Finding {
	ctx, cancel := context.WithTimeout(ctx, 2*probePatience)
	defer cancel()
	conn, err := dialMaster(ctx, l.config.Settings, reached.Master, l.options)
	switch {
	case err == nil:
		conn.Close()
		reached.Text += ", and accepts this minion's key"
	case errors.Is(err, nats.ErrAuthorization):
		reached.Cause, reached.Text = diagnosis.Key, reached.Text+", but refuses the key of "+l.config.Settings.ID
		reached.Next = "unless the master is starting or busy, the key is not accepted: look at `natron key` there"
	default:
		reached.Cause, reached.Text = diagnosis.Silent, reached.Text+", but the login does not finish: "+explain(err)
		reached.Next = "look at the master's load and its log"
	}
	return reached
}

// otherProxy names a proxy setting that is meant for downloads, and that a user may expect the link to follow.
func otherProxy(configured settings.Minion) string {
	if host, ok := configured.Options.Get("proxy_host"); ok && value.Truthy(host) {
		return "proxy_host"
	}
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		if os.Getenv(name) != "" {
			return name
		}
	}
	return ""
}
