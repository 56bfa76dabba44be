package api

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// maxHookBody leaves room in one event for the body both as it came and parsed.
const maxHookBody = 384 << 10

func (a *api) hook(x *exchange) error {
	segments := strings.FieldsFunc("salt/netapi/hook/"+x.Request.PathValue("tag"), func(r rune) bool { return r == '/' })
	topic, err := bus.ParseTag(strings.Join(segments, "/"))
	if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	body, err := x.readBody(maxHookBody)
	if err != nil {
		return err
	}
	post, err := x.parse(body)
	if err != nil {
		return err
	}
	event := &pb.Event{Body: &pb.Event_Data{Data: value.MapToProto(value.MapOf(
		value.Pair("body", value.String(body)), value.Pair("post", post), value.Pair("headers", shownHeaders(x.Request)), value.Pair("user", value.String(x.caller.Principal)),
	))}}
	if proto.Size(event) > bus.MaxMinionMessage {
		return refuse(http.StatusRequestEntityTooLarge, "once parsed, the body makes an event of over %d KiB", bus.MaxMinionMessage>>10)
	}
	ctx, cancel := context.WithTimeout(x.Request.Context(), storeTimeout)
	defer cancel()
	if err := a.Store(ctx, topic, event); err != nil {
		return err
	}
	return x.answer(http.StatusOK, value.MapOf(value.Pair("success", value.Bool(true))))
}

// shownHeaders leaves out those that can hold a credential, since every operator can read the event.
func shownHeaders(r *http.Request) *value.Map {
	shown := value.MapOf(value.Pair("Host", value.String(r.Host)))
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if !slices.Contains([]string{"Authorization", "Proxy-Authorization", "Cookie", tokenHeader}, name) {
			shown.Set(name, value.String(strings.Join(r.Header[name], ", ")))
		}
	}
	shown.Set("Remote-Addr", value.String(strings.Trim(r.RemoteAddr[:max(strings.LastIndexByte(r.RemoteAddr, ':'), 0)], "[]")))
	return shown
}
