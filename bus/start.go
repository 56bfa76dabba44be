//go:build !minion

package bus

import pb "github.com/natron-fleet/natron/proto"

// IsStart reports whether an event is one of the two that announce a minion's start.
func IsStart(event *pb.Event) bool {
	return event.GetTag() == "minion_start" || event.GetTag() == "salt/minion/"+event.GetMinion().GetId()+"/start"
}
