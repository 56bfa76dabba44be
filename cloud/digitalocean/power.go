package digitalocean

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/digitalocean/godo"

	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

// shutdownGrace is how long a system has to shut down before its power is cut.
const shutdownGrace = time.Minute

// event is a droplet's action. The zero value is none.
type event struct {
	godo.Action
	// age is by DigitalOcean's clock, which need not agree with ours.
	age time.Duration
}

func (e event) pending() bool    { return e.Status == godo.ActionInProgress }
func (e event) destroying() bool { return e.Type == "destroy" && e.Status != "errored" }

// look returns a droplet with the event under way, or else its last one. Its status alone does not
// show a reboot or a shutdown. The events are read first, so the status is never the older of the two.
func (d *driver) look(ctx context.Context, server *pb.Resource) (*godo.Droplet, event, error) {
	id, err := numberOf(server)
	if err != nil {
		return nil, event{}, err
	}
	var now time.Time
	actions, err := listAll(ctx, d, "the droplet's actions", func(ctx context.Context, page *godo.ListOptions) ([]godo.Action, *godo.Response, error) {
		actions, response, err := d.api.Droplets.Actions(ctx, id, page)
		if err == nil {
			now, _ = http.ParseTime(response.Header.Get("Date"))
		}
		return actions, response, err
	}, func(action godo.Action) string { return strconv.Itoa(action.ID) })
	if err != nil && !notFound(err) && !forbidden(err) {
		return nil, event{}, err
	}
	var latest event
	for _, action := range actions {
		if e := (event{Action: action}); e.pending() || (!latest.pending() && e.ID > latest.ID) {
			latest = e
		}
	}
	if latest.age = shutdownGrace; latest.StartedAt != nil && !now.IsZero() {
		latest.age = now.Sub(latest.StartedAt.Time)
	}
	droplet, err := d.getDroplet(ctx, server)
	return droplet, latest, err
}

func busyWith(latest event) error {
	return translate.Busyf("the droplet has a pending event: %s", latest.Type)
}

// Power stops a droplet in steps, with ErrBusy between them: a shutdown, which the system may
// ignore, and after a minute a power-off.
func (d *driver) Power(ctx context.Context, server *pb.Resource, power pb.Power) error {
	droplet, latest, err := d.look(ctx, server)
	if err != nil {
		return err
	}
	ask := func(what string, action func(context.Context, int) (*godo.Action, *godo.Response, error)) error {
		_, _, err := action(ctx, droplet.ID)
		return d.explainAbout(err, "asking to "+what+" the droplet", server.GetId())
	}
	switch actions, off := d.api.DropletActions, droplet.Status == statusOff; {
	case latest.pending():
		return busyWith(latest)
	case power == pb.Power_POWER_START && off:
		return translate.AskAgain(ask("start", actions.PowerOn))
	case power == pb.Power_POWER_START, power == pb.Power_POWER_STOP && off:
		return nil
	case power == pb.Power_POWER_REBOOT && off:
		return errors.New("the droplet is off, so it cannot reboot; start it")
	case power == pb.Power_POWER_REBOOT:
		return ask("reboot", actions.Reboot)
	case power != pb.Power_POWER_STOP:
		return fmt.Errorf("unknown power action %v", power)
	case latest.Type != "shutdown":
		if err := ask("shut down", actions.Shutdown); err != nil {
			return translate.AskAgain(err)
		}
	case latest.age >= shutdownGrace:
		return translate.AskAgain(ask("power off", actions.PowerOff))
	}
	return translate.Busyf("waiting for the droplet to shut down")
}
