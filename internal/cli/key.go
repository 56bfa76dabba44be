package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/wheel/saltkey"
)

const keyExamples = `  natron key -f web1 && natron key -a web1
  natron key --token --id 'pi-*' --expires 1d role=sensor
  natron key --grains 'web*' role=web
  natron key --grains 'web*' --approve role`

// keyRun is one run of `natron key`.
type keyRun struct {
	*app
	flags *pflag.FlagSet
	// words are the arguments that are no flags.
	words      []string
	yes, quiet bool
	include    saltkey.Include
	includeAll bool

	keyDir, publicFile string
	review, approve    bool
	tokenIDs, expires  string
	uses               int32
}

// keyAction is a flag that says what to do. A run has one.
type keyAction struct {
	flag, short, help string
	// run is given the flag's value. A flag with no `placeholder` in its help has none, and gives "*".
	run func(ctx context.Context, given string) error
	// companions are the flags that go with this one alone.
	companions []string
	takesWords bool
}

func (k *keyRun) actions() []keyAction {
	connected := func(run func(context.Context, *client.Client, string) error) func(context.Context, string) error {
		return func(ctx context.Context, given string) error {
			return k.withMaster(func(master *client.Client) error { return run(ctx, master, given) })
		}
	}
	return []keyAction{
		{flag: "list-all", short: "L", help: "list all keys (the default)", run: connected(k.list)},
		{flag: "list", short: "l", help: "list one `group`: accepted, denied, unaccepted, rejected or all", run: connected(k.list)},
		{flag: "accept", short: "a", help: "accept the pending keys that match a `glob`", run: connected(k.accept), companions: []string{"pub"}},
		{flag: "accept-all", short: "A", help: "accept all pending keys", run: connected(k.accept)},
		{flag: "reject", short: "r", help: "reject the pending keys that match a `glob`", run: connected(k.reject)},
		{flag: "reject-all", short: "R", help: "reject all pending keys", run: connected(k.reject)},
		{flag: "delete", short: "d", help: "delete the keys that match a `glob`, and cut their minions off", run: connected(k.remove)},
		{flag: "delete-all", short: "D", help: "delete all keys", run: connected(k.remove)},
		{flag: "finger", short: "f", help: "print the fingerprints of the keys that match a `glob`", run: connected(k.finger)},
		{flag: "finger-all", short: "F", help: "print all fingerprints, with the master's", run: connected(k.finger)},
		{flag: "print", short: "p", help: "print the public keys that match a `glob`", run: connected(k.print)},
		{flag: "print-all", short: "P", help: "print all public keys", run: connected(k.print)},
		{flag: "gen-keys", help: "write a new key to `NAME`.pem and NAME.pub", run: k.generate, companions: []string{"gen-keys-dir"}},
		{
			flag: "grains", help: "show the grains that pillar trusts for a `glob` of ids; NAME=VALUE sets one, and NAME=None removes it",
			run: connected(k.grains), companions: []string{"review", "approve"}, takesWords: true,
		},
		{
			flag: "token", help: "print a new join token; NAME=VALUE assigns a grain to the minions that use it",
			run: connected(k.issueToken), companions: []string{"id", "expires", "uses"}, takesWords: true,
		},
		{flag: "tokens", help: "list the join tokens that can still be used", run: connected(k.listTokens)},
		{flag: "revoke-token", help: "end the join token with an `id`", run: connected(k.revokeToken)},
	}
}

func (a *app) keyCommand() *cobra.Command {
	k := &keyRun{app: a}
	command := &cobra.Command{
		Use:     "key",
		Short:   "Accept, list and delete minions' keys, make join tokens, and assign grains (salt-key)",
		Example: keyExamples,
		RunE: func(command *cobra.Command, words []string) error {
			k.words = words
			return k.run(command.Context())
		},
	}
	flags := command.Flags()
	k.flags, flags.SortFlags = flags, false
	for _, action := range k.actions() {
		if strings.Contains(action.help, "`") {
			flags.StringP(action.flag, action.short, "", action.help)
		} else {
			flags.BoolP(action.flag, action.short, false, action.help)
		}
	}
	flags.BoolVarP(&k.yes, "yes", "y", false, "do not ask")
	flags.BoolVarP(&k.quiet, "quiet", "q", false, "do not report the keys that change")
	flags.BoolVar(&k.include.Accepted, "include-accepted", false, "with -r, reject accepted keys too")
	flags.BoolVar(&k.include.Rejected, "include-rejected", false, "with -a, accept rejected keys too")
	flags.BoolVar(&k.include.Denied, "include-denied", false, "with -a or -r, take denied keys too")
	flags.BoolVar(&k.includeAll, "include-all", false, "both --include-accepted and --include-rejected")
	flags.StringVar(&k.keyDir, "gen-keys-dir", ".", "with --gen-keys, the `folder` to write to")
	flags.StringVar(&k.publicFile, "pub", "", "with -a NAME, accept the public key in a `file` from --gen-keys")
	flags.BoolVar(&k.review, "review", false, "with --grains, show what minions report and pillar does not trust; words name the grains")
	flags.BoolVar(&k.approve, "approve", false, "as --review, and then assign those grains")
	flags.StringVar(&k.tokenIDs, "id", "*", "with --token, a `glob` for the names that may join")
	flags.StringVar(&k.expires, "expires", "1h", "with --token, a `time` such as 30m or 7d")
	flags.Int32Var(&k.uses, "uses", 1, "with --token, how many minions may join; 0 is any `number`")
	// Here -l is taken, so acceptLogFlags will not do.
	ignoreFlags(flags, "keysize", "rotate-aes-key", "preserve-minions", "user", "log-level", "log-file", "log-file-level")
	return command
}

func (k *keyRun) run(ctx context.Context) error {
	all := k.actions()
	chosen := slices.DeleteFunc(slices.Clone(all), func(action keyAction) bool {
		given := k.flags.Lookup(action.flag)
		return !given.Changed || given.Value.Type() == "bool" && given.Value.String() == "false"
	})
	if len(chosen) > 1 {
		return usageError("--%s and --%s do not go together", chosen[0].flag, chosen[1].flag)
	}
	action := append(chosen, all[0])[0]
	for _, other := range all {
		if stray := slices.IndexFunc(other.companions, k.flags.Changed); stray >= 0 && other.flag != action.flag {
			return usageError("--%s goes with --%s", other.companions[stray], other.flag)
		}
	}
	if len(k.words) > 0 && !action.takesWords {
		return usageError("unexpected %q: quote a glob, so that the shell leaves it alone", k.words[0])
	}
	given, hasNone := k.flags.GetString(action.flag)
	if hasNone != nil {
		given = "*"
	} else if given == "" {
		return usageError("--%s needs a value that is not empty", action.flag)
	}
	return action.run(ctx, given)
}
