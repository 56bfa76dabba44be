package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/saltcloud"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (r *run) cloudRunners() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.DefineWithCode("cloud.profile", "Creates machines from a profile. `vm_overrides` goes over its settings, and further keywords beneath them.", r.profile),
		execution.DefineWithCode("cloud.create", "Creates machines at a provider, with further keywords for their settings.", r.create),
		execution.DefineWithCode("cloud.map_run", "Creates what is missing from a map: a file on the master, a `salt://` URL, or `map_data`.", r.mapRun),
		execution.DefineWithCode("cloud.destroy", "Destroys machines.", r.destroy),
		execution.DefineWithCode("cloud.action", "Starts, stops, reboots, destroys or shows machines.", r.action),
		r.querying("cloud.query", "Lists machines.", saltcloud.Short),
		r.querying("cloud.full_query", "Lists machines with all that their providers say.", saltcloud.Full),
		r.querying("cloud.select_query", "Lists machines with the fields in `query.selection`.", saltcloud.Selected),
		r.cataloguing("images", pb.Catalogue_CATALOGUE_IMAGES),
		r.cataloguing("sizes", pb.Catalogue_CATALOGUE_SIZES),
		r.cataloguing("locations", pb.Catalogue_CATALOGUE_LOCATIONS),
	}}
}

// cloudRequest reads options as Salt does, which lays them over the cloud file.
func cloudRequest(goal pb.Goal, names []string, options, overrides *value.Map) (*pb.CloudRequest, error) {
	const origin = "the runner's arguments"
	var flags struct {
		Parallel bool `salt:"parallel"`
		Hard     bool `salt:"hard"`
	}
	err := value.Decode(options, &flags)
	for _, name := range value.Names(flags) {
		options.Delete(name)
	}
	return &pb.CloudRequest{
		Goal: goal, Names: split(names), Parallel: flags.Parallel, Hard: flags.Hard,
		Defaults: saltcloud.SettingsFrom(origin, options), Overrides: saltcloud.SettingsFrom(origin, overrides),
	}, err
}

func (r *run) profile(ctx context.Context, _ *execution.Host, p struct {
	Profile   string     `salt:"prof"`
	Instances []string   `salt:"instances"`
	Options   *value.Map `salt:"opts"`
	Overrides *value.Map `salt:"vm_overrides"`
	// These are Salt's other names for the first two.
	Named string   `salt:"profile"`
	Names []string `salt:"names"`
	execution.Rest
}) (execution.Result, error) {
	request, err := cloudRequest(pb.Goal_GOAL_CREATE, slices.Concat(p.Instances, p.Names), value.Merge(p.Options, p.Kwargs), p.Overrides)
	if request.Profile = cmp.Or(p.Profile, p.Named); request.GetProfile() == "" {
		err = errors.New("needs a profile and names, as in: cloud.profile small web1,web2")
	}
	if err != nil {
		return execution.Result{}, err
	}
	return r.change(ctx, request)
}

func (r *run) create(ctx context.Context, _ *execution.Host, p struct {
	Provider  string     `salt:"provider"`
	Instances []string   `salt:"instances"`
	Options   *value.Map `salt:"opts"`
	execution.Rest
}) (execution.Result, error) {
	request, err := cloudRequest(pb.Goal_GOAL_CREATE, p.Instances, value.Merge(p.Options, nil), p.Kwargs)
	if request.Provider = p.Provider; p.Provider == "" {
		err = errors.New("needs a provider and names, as in: cloud.create my-cloud web1 size=small")
	}
	if err != nil {
		return execution.Result{}, err
	}
	return r.change(ctx, request)
}

func (r *run) mapRun(ctx context.Context, _ *execution.Host, p struct {
	Path    string     `salt:"path"`
	Options *value.Map `salt:"opts"`
	Data    *value.Map `salt:"map_data"`
	Names   []string   `salt:"names"`
	Destroy bool       `salt:"destroy"`
	execution.Rest
}) (execution.Result, error) {
	request, err := cloudRequest(pb.Goal_GOAL_CREATE, p.Names, value.Merge(p.Options, p.Kwargs), nil)
	switch {
	case err != nil:
	case p.Destroy:
		err = errors.New("only creates: give the map's machines to cloud.destroy, or run `natron cloud -m MAP -d`")
	case (p.Path == "") == (p.Data == nil):
		err = errors.New("needs either a map's path or map_data")
	case p.Data != nil:
		request.Map = mapOfData(p.Data)
	default:
		request.Map, err = r.readMap(ctx, p.Path)
	}
	if err != nil {
		return execution.Result{}, err
	}
	return r.change(ctx, request)
}

// mapOfData writes a map that Jinja will pass through unchanged, whatever its strings hold.
func mapOfData(data *value.Map) *pb.MapFile {
	text := strings.ReplaceAll(string(value.EncodeYAML(data)), "{", "{{ '{' }}")
	return &pb.MapFile{Name: "map_data", Text: []byte(text)}
}

func (r *run) readMap(ctx context.Context, path string) (*pb.MapFile, error) {
	switch served, isURL := strings.CutPrefix(path, "salt://"); {
	case isURL:
		files, err := r.files()
		if err != nil {
			return nil, err
		}
		text, err := render.Read(ctx, files, "base", served)
		return &pb.MapFile{Name: path, Text: []byte(text)}, err
	case !r.IsAdmin(r.user):
		return nil, rpc.Errorf(pb.ErrorCode_ERROR_CODE_DENIED, "only an admin may name a file on the master, and %s is none: give a salt:// URL or map_data, or use `natron cloud -m`", r.user)
	case !filepath.IsAbs(path):
		return nil, fmt.Errorf("the master reads the map, so give its absolute path there in place of %s, or use `natron cloud -m`", path)
	}
	return client.ReadMap(path)
}

func (r *run) destroy(ctx context.Context, _ *execution.Host, p struct {
	Instances []string   `salt:"instances"`
	Options   *value.Map `salt:"opts"`
}) (execution.Result, error) {
	return r.change(ctx, &pb.CloudRequest{Goal: pb.Goal_GOAL_DESTROY, Names: split(p.Instances)})
}

func (r *run) warn(warnings []string) {
	for _, warning := range warnings {
		r.note("warning: %s", warning)
	}
}

// resultWithErrors returns a document that has no place of its own for failures.
func resultWithErrors(document saltcloud.Document) execution.Result {
	if len(document.Failures) > 0 {
		document.Value.Set("Error", value.Strings(document.Failures))
	}
	return execution.Result{Value: document.Value, Retcode: codeFor(len(document.Failures) > 0)}
}

func (r *run) action(ctx context.Context, _ *execution.Host, p struct {
	Action    string     `salt:"func"`
	Map       string     `salt:"cloudmap"`
	Instances []string   `salt:"instances"`
	Provider  string     `salt:"provider"`
	Instance  string     `salt:"instance"`
	Options   *value.Map `salt:"opts"`
}) (execution.Result, error) {
	request := &pb.CloudRequest{Goal: pb.Goal_GOAL_DESTROY, Names: split(append(p.Instances, p.Instance)), Provider: p.Provider}
	if len(request.GetNames()) == 0 || p.Map != "" {
		return execution.Result{}, errors.New("needs an action and names, and takes no map, as in: cloud.action reboot instances=web1,web2")
	}
	if p.Action == "destroy" {
		return r.change(ctx, request)
	}
	power, err := saltcloud.PowerOf(p.Action)
	if err != nil {
		return execution.Result{}, err
	}
	request.Goal = pb.Goal_GOAL_FIND
	plan, err := r.master.Plan(ctx, request)
	if err != nil {
		return execution.Result{}, err
	}
	r.warn(plan.GetWarnings())
	machines, document := saltcloud.Found(plan)
	document.Act(ctx, r.master, machines, power, false)
	return resultWithErrors(document), nil
}

func (r *run) querying(name, doc string, usual saltcloud.Query) *execution.Function {
	return execution.DefineWithCode(name, doc, func(ctx context.Context, _ *execution.Host, p struct {
		Type string `salt:"query_type"`
	}) (execution.Result, error) {
		query := cmp.Or(saltcloud.Query(p.Type), usual)
		if !query.Known() {
			return execution.Result{}, fmt.Errorf("there is no query_type %q; there are list_nodes, list_nodes_full and list_nodes_select", query)
		}
		document, warnings, err := query.Ask(ctx, r.master, &pb.SurveyRequest{}, nil)
		r.warn(warnings)
		return resultWithErrors(document), err
	})
}

func (r *run) cataloguing(what string, catalogue pb.Catalogue) *execution.Function {
	return execution.DefineWithCode("cloud.list_"+what, "Lists the "+what+" of a provider, or of all.", func(ctx context.Context, _ *execution.Host, p struct {
		Provider string `salt:"provider"`
	}) (execution.Result, error) {
		document, err := saltcloud.Catalogue(ctx, r.master, catalogue, p.Provider, nil)
		return resultWithErrors(document), err
	})
}
