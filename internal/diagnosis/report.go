// Package diagnosis finds out what stands between a machine and a master.
//
// A probe goes as far as the TLS handshake and sends no credential to the master. Each of its steps has
// a deadline. No finding holds a proxy's password.
package diagnosis

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Cause names what is at fault. The words are printed, so they stay as they are.
type Cause string

// The causes, in the order that a connection meets them.
const (
	// None means that nothing is wrong.
	None Cause = ""
	// Setup is a configuration or a key file that the minion cannot start with.
	Setup Cause = "setup"
	// Stopped is a minion that is not running.
	Stopped Cause = "stopped"
	Name    Cause = "name"
	Route   Cause = "route"
	// Port is a connection that was refused, and Firewall one that got no answer.
	Port     Cause = "port"
	Firewall Cause = "firewall"
	Proxy    Cause = "proxy"
	// Silent is an open port from which no greeting came.
	Silent Cause = "silent"
	// Stranger is a server that is no Natron master.
	Stranger Cause = "stranger"
	TLS      Cause = "tls"
	Clock    Cause = "clock"
	Key      Cause = "key"
)

// Finding is the state of the way to one master, or of the minion itself.
type Finding struct {
	// Master is HOST:PORT, or empty for the minion itself.
	Master string `json:"master,omitempty"`
	Cause  Cause  `json:"cause,omitempty"`
	Text   string `json:"text"`
	Next   string `json:"next,omitempty"`
	// Lasting is set where waiting will not help.
	Lasting bool `json:"lasting,omitempty"`
}

func (f Finding) String() string {
	if f.Cause == None {
		return f.Text
	}
	return fmt.Sprintf("[%s] %s; %s", f.Cause, f.Text, f.Next)
}

// Report is what `natron-minion diagnose` found.
type Report struct {
	// PublicKey is that of the minion's key file.
	PublicKey string `json:"public_key,omitempty"`
	// Minion is about the minion itself, and Masters has a finding for each master.
	Minion  Finding   `json:"minion"`
	Masters []Finding `json:"masters"`
}

// Faults returns what keeps the minion from its masters. One master in reach is enough.
func (r Report) Faults() []Finding {
	var faults []Finding
	if !slices.ContainsFunc(r.Masters, func(f Finding) bool { return f.Cause == None }) {
		faults = slices.Clone(r.Masters)
	}
	if r.Minion.Cause != None {
		faults = append(faults, r.Minion)
	}
	return faults
}

// Hopeless reports whether there are faults, and waiting mends none of them.
func (r Report) Hopeless() bool {
	faults := r.Faults()
	return len(faults) > 0 && !slices.ContainsFunc(faults, func(f Finding) bool { return !f.Lasting })
}

const maxText, maxMasters = 600, 16

// Parse reads a report as JSON. It comes from another machine, so its texts are cut short and made printable.
func Parse(text string) (Report, error) {
	var report Report
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		return Report{}, err
	}
	if len(report.Masters) > maxMasters {
		return Report{}, fmt.Errorf("the report is about more than %d masters", maxMasters)
	}
	report.Minion = report.Minion.printable()
	for i, finding := range report.Masters {
		report.Masters[i] = finding.printable()
	}
	return report, nil
}

func (f Finding) printable() Finding {
	clean := func(text string) string {
		return strings.Join(strings.FieldsFunc(fmt.Sprintf("%.*s", maxText, text), func(r rune) bool { return !unicode.IsPrint(r) }), " ")
	}
	return Finding{clean(f.Master), Cause(clean(string(f.Cause))), clean(f.Text), clean(f.Next), f.Lasting}
}
