package saltcloud

import (
	"context"
	"errors"

	"github.com/natron-fleet/natron/client"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Query is one of the functions by which Salt's drivers list machines.
type Query string

// The queries of -Q, -F and -S.
const (
	Short    Query = "list_nodes"
	Full     Query = "list_nodes_full"
	Selected Query = "list_nodes_select"
)

// Known reports whether Salt has the query.
func (q Query) Known() bool { return q == Short || q == Full || q == Selected || q == "list_nodes_min" }

// Ask lists the machines with some names, or all. The warnings name the providers whose drivers Natron lacks.
func (q Query) Ask(ctx context.Context, master *client.Client, request *pb.SurveyRequest, names []string) (_ Document, warnings []string, _ error) {
	request.Details = q == Full || q == Selected
	survey, err := master.Survey(ctx, request)
	if err != nil {
		return Document{}, nil, err
	}
	var fields []string
	if q == Selected {
		if fields = survey.GetSelection(); len(fields) == 0 {
			return Document{}, nil, errors.New("this shows the fields in query.selection, which is not set: add `query.selection: [id, state]` to the cloud file")
		}
	}
	document, warnings := listing(survey, names, fields)
	return document, warnings, nil
}

// Catalogue lists what the provider with an alias has, or what "all" have. Overrides may be nil.
func Catalogue(ctx context.Context, master *client.Client, catalogue pb.Catalogue, alias string, overrides *value.Map) (Document, error) {
	if alias == "all" {
		alias = ""
	}
	reply, err := master.Catalogue(ctx, &pb.CatalogueRequest{Provider: alias, Catalogue: catalogue, Overrides: value.SettingsToProto(overrides)})
	entries := value.MapFromProto(reply.GetEntries())
	return Document{Value: entries, Failures: reply.GetErrors(), Parts: entries.Len() + len(reply.GetErrors())}, err
}
