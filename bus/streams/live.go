package streams

import (
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// RepeatPrefix is where masters repeat ACTIVITY's events for plain subscribers. The server could do
// that too, as it does for LIFECYCLE, but only whole.
const RepeatPrefix = "repeat."

// RepeatWhile makes Repeat do its work whenever watched reports true. Before that it does nothing.
func (f *Feed) RepeatWhile(watched func() bool) { f.watched.Store(&watched) }

// Repeat sends plain subscribers what view leaves of a stored event. It never waits for them.
func (f *Feed) Repeat(topic bus.Topic, event *pb.Event, view func(*pb.Event) *pb.Event) error {
	if watched := f.watched.Load(); watched == nil || !(*watched)() {
		return nil
	}
	data, err := proto.Marshal(view(event))
	if err != nil {
		return err
	}
	return f.js.Conn().Publish(RepeatPrefix+topic.Subject(), data)
}
