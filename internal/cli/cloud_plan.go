package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/natron-fleet/natron/internal/output"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// showPlan prints what --plan found. A step that would be refused fails the command.
func (a *app) showPlan(plan *pb.CloudPlan) (err error) {
	a.warn(plan.GetWarnings())
	document := value.NewMap()
	var refused []string
	for _, step := range plan.GetSteps() {
		document.Set(step.GetName(), stepDocument(step))
		if step.GetKind() == pb.StepKind_STEP_KIND_REFUSED {
			refused = append(refused, step.GetName()+": "+step.GetReason())
		}
	}
	if a.printing.format == "" {
		_, err = fmt.Fprintln(a.printing.to, output.Safe(describePlan(plan)))
	} else {
		err = a.printing.print(document)
	}
	if err != nil {
		return err
	}
	return failures(refused, len(plan.GetSteps()))
}

func verb(step *pb.Step) string {
	return strings.ToLower(strings.TrimPrefix(step.GetKind().String(), "STEP_KIND_"))
}

// fact is one line of a step: a name, a value, and for a setting where it was written.
type fact struct {
	name   string
	value  value.Value
	origin string
}

func stepFacts(step *pb.Step) []fact {
	var facts []fact
	add := func(name string, texts ...string) {
		switch {
		case len(texts) == 0 || texts[0] == "":
		case strings.HasSuffix(name, "s"):
			facts = append(facts, fact{name: name, value: value.Strings(texts)})
		default:
			facts = append(facts, fact{name: name, value: value.String(texts[0])})
		}
	}
	plan := step.GetPlan()
	add("zone", plan.GetZone())
	add("size", plan.GetSize())
	add("image", plan.GetImageName())
	if plan.GetImage() != plan.GetImageName() {
		add("image_id", plan.GetImage())
	}
	add("architecture", plan.GetArch())
	if price := plan.GetHourlyPrice(); price > 0 {
		facts = append(facts, fact{name: "hourly_price", value: value.Float(price)})
		add("currency", plan.GetCurrency())
	}
	made, kept := describeResources(plan.GetResources())
	add("makes", append(made, kept...)...)
	if existing := step.GetExisting(); step.GetKind() == pb.StepKind_STEP_KIND_DESTROY {
		deleted, kept := describeResources(existing.GetResources())
		for _, other := range existing.GetInstance().GetAttached() {
			if !slices.ContainsFunc(existing.GetResources(), func(r *pb.Resource) bool { return r.GetId() == other.GetId() }) {
				kept = append(kept, other.Describe()+" (not made by Natron)")
			}
		}
		if existing.GetMinionId() != "" {
			deleted = append(deleted, "the minion "+existing.GetMinionId()+" and its key")
		}
		add("deletes", deleted...)
		add("keeps", kept...)
	} else if step.GetKind() == pb.StepKind_STEP_KIND_CREATE {
		reused, kept := describeResources(existing.GetResources())
		add("resumes", append(reused, kept...)...)
	}
	add("notices", plan.GetNotices()...)
	return facts
}

func describeResources(resources []*pb.Resource) (goes, stays []string) {
	for _, resource := range resources {
		switch {
		case resource.GetKeep():
			stays = append(stays, resource.Describe()+" (marked to keep)")
		case resource.GetShared() && resource.GetId() != "" && resource.GetCreateId() == "":
		case resource.GetShared():
			goes = append(goes, resource.Describe()+" (shared with other machines that use it)")
		default:
			goes = append(goes, resource.Describe())
		}
	}
	return goes, stays
}

// settingFacts flattens settings, since the parts of one mapping may come from several files.
func settingFacts(prefix string, settings *value.Map, inherited string) []fact {
	var facts []fact
	for setting := range settings.All() {
		origin := cmp.Or(setting.Pos.String(), inherited)
		if inner, nested := setting.Value.(*value.Map); nested && inner.Len() > 0 {
			facts = append(facts, settingFacts(prefix+setting.KeyText()+".", inner, origin)...)
		} else {
			facts = append(facts, fact{prefix + setting.KeyText(), setting.Value, origin})
		}
	}
	return facts
}

func stepDocument(step *pb.Step) *value.Map {
	document := value.NewMap()
	document.Set("action", value.String(verb(step)))
	if step.GetProvider() != "" {
		document.Set("provider", value.String(step.GetProvider()+":"+step.GetDriver()))
	}
	if step.GetReason() != "" {
		document.Set("reason", value.String(step.GetReason()))
	}
	for _, fact := range stepFacts(step) {
		document.Set(fact.name, fact.value)
	}
	for _, fact := range settingFacts("", value.MapFromProto(step.GetSettings()), "") {
		setting := document.Branch("settings").Branch(fact.name)
		setting.Set("value", fact.value)
		setting.Set("from", value.String(fact.origin))
	}
	return document
}

// describePlan words a plan for a prompt or for --plan.
func describePlan(plan *pb.CloudPlan) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, step := range plan.GetSteps() {
		switch step.GetKind() {
		case pb.StepKind_STEP_KIND_NOTHING, pb.StepKind_STEP_KIND_REFUSED:
			fmt.Fprintf(table, "skip %s: %s\n", step.GetName(), step.GetReason())
			continue
		case pb.StepKind_STEP_KIND_JOIN:
			fmt.Fprintf(table, "wait for %s, which is under way\n", step.GetName())
			continue
		default:
			fmt.Fprintf(table, "%s %s on %s:%s\n", verb(step), step.GetName(), step.GetProvider(), step.GetDriver())
		}
		for _, fact := range stepFacts(step) {
			for _, item := range (value.Entry{Value: fact.value}).Items() {
				fmt.Fprintf(table, "  %s\t%s\n", strings.ReplaceAll(fact.name, "_", " "), value.Text(item.Value))
				fact.name = ""
			}
		}
		for i, fact := range settingFacts("", value.MapFromProto(step.GetSettings()), "") {
			if i == 0 {
				fmt.Fprintln(table, "  settings")
			}
			fmt.Fprintf(table, "    %s: %s\t%s\n", fact.name, value.EncodeJSON(fact.value, -1), fact.origin)
		}
	}
	_ = table.Flush()
	return strings.TrimSuffix(text.String(), "\n")
}
