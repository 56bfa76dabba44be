package cli

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/saltcloud"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

type cloudFlags struct {
	profile, provider, mapFile                string
	destroy, adopt, hard, parallel, yes, plan bool
	query, fullQuery, selectQuery             bool
	action, function                          string
	images, sizes, locations, profiles        string
	providers, noDeploy, updateBootstrap      bool
	bootstrap, setPassword                    bool
	location, scriptArgs                      string
}

func (f *cloudFlags) define(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVarP(&f.profile, "profile", "p", "", "create the named machines from a `profile`")
	flags.StringVar(&f.provider, "provider", "", "create without a profile, or look for names only at this `alias`")
	flags.StringVarP(&f.mapFile, "map", "m", "", "create what is missing from a map `file`")
	flags.BoolVarP(&f.destroy, "destroy", "d", false, "destroy the named machines, or the map's")
	flags.BoolVar(&f.adopt, "adopt", false, "take over running machines: record them and install the minion")
	flags.BoolVarP(&f.hard, "hard", "H", false, "also destroy Natron's machines that the map leaves out")
	flags.BoolVar(&f.plan, "plan", false, "show what would be done, and change nothing")
	flags.BoolVarP(&f.parallel, "parallel", "P", false, "create machines side by side, up to pool_size")
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask")
	flags.BoolVarP(&f.query, "query", "Q", false, "list machines")
	flags.BoolVarP(&f.fullQuery, "full-query", "F", false, "list machines with all that their providers say")
	flags.BoolVarP(&f.selectQuery, "select-query", "S", false, "list machines with the fields in query.selection")
	flags.StringVarP(&f.action, "action", "a", "", "`start`, stop, reboot or show_instance, on the named machines")
	flags.StringVarP(&f.function, "function", "f", "", "call a provider-wide `function`, such as avail_sizes, on the named alias")
	flags.StringVar(&f.images, "list-images", "", "list the images of an `alias`, or all")
	flags.StringVar(&f.sizes, "list-sizes", "", "list the sizes of an `alias`, or all")
	flags.StringVar(&f.locations, "list-locations", "", "list the locations of an `alias`, or all")
	flags.StringVar(&f.profiles, "list-profiles", "", "list the profiles of an `alias`, or all")
	flags.BoolVar(&f.providers, "list-providers", false, "list the providers")
	flags.StringVarP(&f.location, "location", "L", "", "the `location`, unless a file sets one")
	flags.BoolVar(&f.noDeploy, "no-deploy", false, "install no minion")
	flags.StringVar(&f.scriptArgs, "script-args", "", "the deploy script's `arguments`, unless a file sets them")
	flags.BoolVarP(&f.updateBootstrap, "update-bootstrap", "u", false, "does nothing: there is no bootstrap script")
	flags.BoolP("keep-tmp", "k", false, "does nothing: a deploy leaves no temporary files")
	flags.Bool("show-deploy-args", false, "does nothing: --plan shows the settings")
	flags.BoolVarP(&f.bootstrap, "bootstrap", "b", false, "not supported: use a saltify provider")
	flags.BoolVar(&f.setPassword, "set-password", false, "not supported: use sdb://")
}

// CloudRequest returns what a command line that creates, adopts or destroys would ask of the master.
func CloudRequest(args []string) (*pb.CloudRequest, error) {
	var f cloudFlags
	flags := pflag.NewFlagSet("cloud", pflag.ContinueOnError)
	flags.SetNormalizeFunc(saltSpellings)
	f.define(flags)
	if err := flags.Parse(args); err != nil {
		return nil, usageError("%v", err)
	}
	return f.request(flags.Args())
}

func (f cloudFlags) goal() pb.Goal {
	switch {
	case f.destroy || f.action == "destroy":
		return pb.Goal_GOAL_DESTROY
	case f.action != "":
		return pb.Goal_GOAL_FIND
	case f.adopt:
		return pb.Goal_GOAL_ADOPT
	case f.profile != "" || f.provider != "" || f.mapFile != "":
		return pb.Goal_GOAL_CREATE
	}
	return pb.Goal_GOAL_UNSPECIFIED
}

func (f cloudFlags) listing() saltcloud.Query {
	switch {
	case f.selectQuery:
		return saltcloud.Selected
	case f.fullQuery:
		return saltcloud.Full
	}
	return saltcloud.Short
}

func (f cloudFlags) catalogue() (pb.Catalogue, string) {
	switch {
	case f.images != "":
		return pb.Catalogue_CATALOGUE_IMAGES, f.images
	case f.sizes != "":
		return pb.Catalogue_CATALOGUE_SIZES, f.sizes
	case f.locations != "":
		return pb.Catalogue_CATALOGUE_LOCATIONS, f.locations
	case f.profiles != "":
		return pb.Catalogue_CATALOGUE_PROFILES, f.profiles
	case f.providers:
		return pb.Catalogue_CATALOGUE_PROVIDERS, "all"
	}
	return pb.Catalogue_CATALOGUE_UNSPECIFIED, ""
}

func (f cloudFlags) request(words []string) (*pb.CloudRequest, error) {
	request := &pb.CloudRequest{Goal: f.goal(), Profile: f.profile, Provider: f.provider, Parallel: f.parallel, Hard: f.hard, Resolve: f.plan}
	var assignments []string
	for _, word := range words {
		if strings.Contains(word, "=") {
			assignments = append(assignments, word)
		} else {
			request.Names = append(request.Names, word)
		}
	}
	malformed, given := value.ParseArguments(assignments, nil)
	if len(malformed.Items) > 0 {
		return nil, usageError("a word with = in it must be SETTING=VALUE, on one line")
	}
	defaults := value.NewMap()
	if f.noDeploy {
		defaults.Set("deploy", value.Bool(false))
	}
	if f.location != "" {
		defaults.Set("location", value.String(f.location))
	}
	if f.scriptArgs != "" {
		defaults.Set("script_args", value.String(f.scriptArgs))
	}
	const origin = "the command line"
	request.Defaults, request.Overrides = saltcloud.SettingsFrom(origin, defaults), saltcloud.SettingsFrom(origin, given)
	var err error
	if f.mapFile != "" {
		request.Map, err = readMapFile(f.mapFile)
	}
	return request, err
}

func readMapFile(path string) (*pb.MapFile, error) {
	file, err := client.ReadMap(path)
	if file == nil {
		return nil, exit(exitUsage, "natron: the map: %v", err)
	}
	return file, err
}
