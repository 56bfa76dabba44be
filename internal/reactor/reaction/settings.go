// Package reaction turns an event into the calls that the reactor's files ask for. It starts none of
// them, and knows nothing of the bus.
//
// No string in an event can change the structure of a rendered file, become a keyword argument, or
// bring a wildcard into a target.
package reaction

import (
	"context"
	"os"
	"time"

	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// Settings is what a master's configuration says of the reactor.
type Settings struct {
	Rules []Rule
	// MaxDepth is how many reactions may follow from one another.
	MaxDepth int32 `salt:"reactor_max_depth"`
	// RateLimit is how often in a minute one file may react to one minion.
	RateLimit int `salt:"reactor_rate_limit"`
	// QueueFor is how long a job waits for a minion that is away.
	QueueFor time.Duration `salt:"reactor_queue_for"`
	// Strict makes a misspelt setting of a call an error.
	Strict bool `salt:"strict"`

	master settings.Master
}

// Rule names the files for the tags that fit a glob.
type Rule struct {
	Pattern string
	Pos     value.Pos
	Files   []Reference
}

// Reference is a path, a glob of paths or a salt:// URL, with the place where it is written.
type Reference struct {
	Text string
	Pos  value.Pos
}

const ruleExample = "`- 'salt/minion/*/start': [/srv/reactor/start.sls]`"

// ReadSettings reads the reactor's part of a master's settings.
func ReadSettings(master settings.Master) (*Settings, error) {
	s := &Settings{MaxDepth: 10, RateLimit: 1000, QueueFor: 5 * time.Minute, Strict: true, master: master}
	switch err := value.Decode(master.Options, s); {
	case err != nil:
		return nil, err
	case s.MaxDepth < 1 || s.MaxDepth > 1_000_000:
		return nil, value.Errorf(master.Options.Pos("reactor_max_depth"), "reactor_max_depth must be between 1 and 1,000,000")
	case s.RateLimit < 1:
		return nil, value.Errorf(master.Options.Pos("reactor_rate_limit"), "reactor_rate_limit must be 1 or more")
	case s.QueueFor < 0 || s.QueueFor > 24*time.Hour:
		return nil, value.Errorf(master.Options.Pos("reactor_queue_for"), "reactor_queue_for must be between 0 and 24h")
	}
	listed, err := listedRules(master)
	if err != nil {
		return nil, err
	}
	for _, item := range listed {
		rule, err := readRule(item)
		if err != nil {
			return nil, err
		}
		s.Rules = append(s.Rules, rule)
	}
	return s, nil
}

// listedRules follows the setting to another file, if it names one.
func listedRules(master settings.Master) ([]value.Entry, error) {
	setting, _ := master.Options.Entry("reactor")
	if name, ok := setting.Value.(value.String); ok {
		path, err := settings.Path(master.Dir, string(name))
		var text string
		if err == nil {
			text, err = readFile(path)
		}
		if err != nil {
			return nil, value.Errorf(setting.Pos, "reactor: %v", err)
		}
		setting.Pos = value.Pos{File: path, Line: 1}
		if setting.Value, err = value.ParseWrittenYAML(context.Background(), path, []byte(text)); err != nil {
			return nil, err
		}
	}
	switch setting.Value.(type) {
	case nil, value.None, *value.List:
		return setting.Items(), nil
	}
	return nil, value.Errorf(setting.Pos, "reactor must be a list of rules such as %s, not %s", ruleExample, setting.Value.TypeName())
}

func readRule(item value.Entry) (Rule, error) {
	mapping, _ := item.Value.(*value.Map)
	if mapping.Len() != 1 {
		return Rule{}, value.Errorf(item.Pos, "a reactor rule is one tag with its files, as in %s", ruleExample)
	}
	entry := mapping.Entries()[0]
	rule := Rule{Pattern: entry.KeyText(), Pos: entry.Pos}
	for _, file := range entry.Items() {
		text, _ := file.Value.(value.String)
		if text == "" {
			return Rule{}, value.Errorf(file.Pos, "the rule for %s must list paths or salt:// URLs, not %s; check the indentation", rule.Pattern, file.Value.TypeName())
		}
		rule.Files = append(rule.Files, Reference{string(text), file.Pos})
	}
	return rule, nil
}

// Matching returns the files of every rule that fits a tag, in order.
func (s *Settings) Matching(tag string) (files []Reference) {
	for _, rule := range s.Rules {
		if glob.Match(rule.Pattern, tag) {
			files = append(files, rule.Files...)
		}
	}
	return files
}

// Written returns when the rules were last saved.
func (s *Settings) Written() (latest time.Time) {
	for _, rule := range s.Rules {
		for _, path := range []string{rule.Pos.File, s.master.Options.Pos("reactor").File} {
			if info, err := os.Stat(path); err == nil && info.ModTime().After(latest) {
				latest = info.ModTime()
			}
		}
	}
	return latest
}
