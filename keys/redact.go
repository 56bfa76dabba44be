package keys

import (
	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// Redacted returns what the watch role and plain subscribers see of an event: that something ran,
// and never its arguments or results, nor text that could quote them. Only what is named here is
// kept, so a new field or kind of event starts out hidden. The result shares memory with the event.
func Redacted(event *pb.Event) *pb.Event {
	shown := &pb.Event{Tag: event.GetTag(), Stamp: event.GetStamp(), Origin: event.GetOrigin()}
	switch body := event.GetBody().(type) {
	case *pb.Event_Cloud, *pb.Event_Presence:
		// These hold no secret in the first place. The server repeats a cloud event as it is stored.
		shown.Body = body
	case *pb.Event_Key:
		e := body.Key
		shown.Body = &pb.Event_Key{Key: &pb.KeyEvent{Id: e.GetId(), Act: e.GetAct(), Result: e.GetResult(), Pub: e.Pub}}
	case *pb.Event_Auth:
		e := body.Auth
		shown.Body = &pb.Event_Auth{Auth: &pb.AuthEvent{Id: e.GetId(), Act: e.Act, Result: e.GetResult(), Pub: e.GetPub()}}
	case *pb.Event_Minion:
		shown.Body = &pb.Event_Minion{Minion: redactedMinionEvent(body.Minion, bus.IsStart(event))}
	case *pb.Event_Job:
		shown.Body = &pb.Event_Job{Job: redactedJob(body.Job)}
	case *pb.Event_Return:
		e := body.Return
		shown.Body = &pb.Event_Return{Return: &pb.ReturnEvent{
			Jid: e.GetJid(), Id: e.GetId(), Fun: e.GetFun(), Retcode: e.GetRetcode(), Success: e.GetSuccess(), Cmd: e.GetCmd(),
		}}
	case *pb.Event_Run:
		e := body.Run
		shown.Body = &pb.Event_Run{Run: &pb.RunEvent{Jid: e.GetJid(), Fun: e.GetFun(), User: e.GetUser(), Success: e.Success, Retcode: e.Retcode}}
	}
	return shown
}

// redactedMinionEvent keeps data only where the master wrote it. Any other is an argument of
// event.send, or a state's result.
func redactedMinionEvent(e *pb.MinionEvent, mastersOwn bool) *pb.MinionEvent {
	shown := &pb.MinionEvent{Id: e.GetId(), Tag: e.GetTag(), Cmd: e.GetCmd(), Pretag: &pb.Value{}}
	if mastersOwn {
		shown.Data = e.GetData()
	}
	return shown
}

// redactedJob drops a target that can spell out a value from pillar.
func redactedJob(e *pb.JobEvent) *pb.JobEvent {
	shown := &pb.JobEvent{Jid: e.GetJid(), TgtType: e.GetTgtType(), Fun: e.GetFun(), User: e.GetUser(), Minions: e.GetMinions(), Missing: e.GetMissing()}
	switch e.GetTgtType() {
	case "glob", "list", "pcre", "grain", "grain_pcre", "ipcidr", "nodegroup":
		shown.Tgt = e.GetTgt()
	}
	return shown
}
