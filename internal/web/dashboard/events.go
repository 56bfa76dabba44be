package dashboard

import (
	"cmp"
	"fmt"

	"github.com/natron-fleet/natron/client"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// earlierEvents is how many a page starts with.
const earlierEvents = 2000

type eventRow struct {
	// ID counts the events of one stream.
	ID      int    `json:"id"`
	At      int64  `json:"at"`
	Tag     string `json:"tag"`
	Summary string `json:"summary"`
	Failed  bool   `json:"failed,omitempty"`
	Data    string `json:"data,omitempty"`
	// A return has these in place of Data. They come by the thousand, so the page asks for the one that is opened.
	JID    string `json:"jid,omitempty"`
	Minion string `json:"minion,omitempty"`
}

// eventLog holds the events that the page has yet to get, oldest first.
type eventLog struct {
	rows  []eventRow
	taken int
}

func (l *eventLog) take(event *pb.Event, isNew bool) {
	l.taken++
	row := eventRow{ID: l.taken, At: stampOf(event), Tag: event.GetTag()}
	row.Summary, row.Failed = summarise(event)
	row.Summary = line(row.Summary)
	if answer := event.GetReturn(); answer != nil {
		row.JID, row.Minion = answer.GetJid(), answer.GetId()
	} else {
		row.Data = readable(client.Event{Event: event}.Data(), longestEvent)
	}
	if l.rows = append(l.rows, row); !isNew && len(l.rows) > earlierEvents {
		l.rows = l.rows[1:]
	}
}

func (l *eventLog) flush() (rows []eventRow) {
	rows, l.rows = l.rows, nil
	return rows
}

func summarise(event *pb.Event) (summary string, isFailure bool) {
	ended := func(function string, succeeded bool, code int32) (string, bool) {
		if succeeded {
			return function + " succeeded", false
		}
		return fmt.Sprintf("%s failed with code %d", function, code), true
	}
	switch body := event.GetBody().(type) {
	case *pb.Event_Cloud:
		return cmp.Or(body.Cloud.GetFailure().GetCause(), body.Cloud.GetEvent()), body.Cloud.GetFailure() != nil
	case *pb.Event_Job:
		return body.Job.GetFun() + " by " + body.Job.GetUser(), false
	case *pb.Event_Return:
		return ended(body.Return.GetFun(), body.Return.GetSuccess(), body.Return.GetRetcode())
	case *pb.Event_Run:
		if body.Run.Success == nil {
			return body.Run.GetFun() + " by " + body.Run.GetUser(), false
		}
		return ended(body.Run.GetFun(), runSucceeded(body.Run), body.Run.GetRetcode())
	case *pb.Event_Key:
		return body.Key.GetAct() + " " + body.Key.GetId(), false
	case *pb.Event_Auth:
		return cmp.Or(body.Auth.GetAct(), "refuse") + " " + body.Auth.GetId(), false
	case *pb.Event_Minion:
		if data := body.Minion.GetData(); data != nil {
			return body.Minion.GetId() + ": " + compact(value.FromProto(data)), false
		}
		return body.Minion.GetId(), false
	case *pb.Event_Presence:
		return compact(value.FromMessage(body.Presence)), false
	case *pb.Event_Data:
		return compact(value.MapFromProto(body.Data)), false
	}
	return "", false
}
