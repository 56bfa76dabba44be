package api

import (
	"archive/tar"
	"cmp"
	"context"
	"mime"
	"net/http"
	"time"

	"github.com/natron-fleet/natron/value"
)

func (x *exchange) command(clientName, function string, more ...value.Entry) command {
	return command{Map: value.MapOf(append(more, value.Pair("client", value.String(clientName)), value.Pair("fun", value.String(function)))...), caller: x.caller}
}

// part returns what lies under some keys of nested mappings, or nil.
func part(whole value.Value, path ...string) value.Value {
	for _, key := range path {
		inner, _ := whole.(*value.Map)
		whole, _ = inner.Get(key)
	}
	return whole
}

// ask returns the result of a runner or a wheel function. If that fails, the error has a status.
func (a *api) ask(ctx context.Context, c command, failure int) (value.Value, error) {
	c.Set("full_return", value.Bool(true))
	results, err := a.carryOut(ctx, c)
	if err != nil {
		return nil, err
	}
	result := part(results[0], "data", "return")
	if part(results[0], "data", "success") != value.Bool(true) {
		return nil, refuse(failure, "%s", value.Text(result))
	}
	return result, nil
}

func (a *api) minions(x *exchange) error {
	x.commands = []command{x.command("local", "grains.items", value.Pair("tgt", value.String(cmp.Or(x.Request.PathValue("id"), "*"))))}
	return a.run(x)
}

func (a *api) startJobs(x *exchange) error {
	commands, err := x.readCommands()
	if err != nil {
		return err
	}
	for _, command := range commands {
		command.Set("client", value.String("local_async"))
	}
	started, err := a.carryOut(x.Request.Context(), commands...)
	if err != nil {
		return err
	}
	answer, links := returned(started...), value.NewList()
	for _, job := range started {
		if jid, ok := part(job, "jid").(value.String); ok {
			links.Items = append(links.Items, value.MapOf(value.Pair("href", "/jobs/"+jid)))
		}
	}
	answer.Branch("_links").Set("jobs", links)
	return x.answer(http.StatusAccepted, answer)
}

func (a *api) jobs(x *exchange) error {
	listed, err := a.ask(x.Request.Context(), x.command("runner", "jobs.list_jobs"), http.StatusServiceUnavailable)
	if err != nil {
		return err
	}
	return x.answer(http.StatusOK, returned(listed))
}

func (a *api) job(x *exchange) error {
	info, err := a.ask(x.Request.Context(), x.command("runner", "jobs.list_job", value.Pair("jid", value.String(x.Request.PathValue("jid")))), http.StatusNotFound)
	if err != nil {
		return err
	}
	results := value.NewMap()
	byMinion, _ := part(info, "Result").(*value.Map)
	for minion := range byMinion.All() {
		results.Set(minion.KeyText(), part(minion.Value, "return"))
	}
	return x.answer(http.StatusOK, value.MapOf(value.Pair("info", value.NewList(info)), value.Pair("return", value.NewList(results))))
}

func (a *api) keys(x *exchange) error {
	asked := x.command("wheel", "key.list_all")
	if id := x.Request.PathValue("id"); id != "" {
		asked = x.command("wheel", "key.finger", value.Pair("match", value.String(id)))
	}
	listed, err := a.ask(x.Request.Context(), asked, http.StatusBadRequest)
	if err != nil {
		return err
	}
	return x.answer(http.StatusOK, value.MapOf(value.Pair("return", listed)))
}

// makeKey accepts a new key for a minion, and answers with both halves in an archive.
func (a *api) makeKey(x *exchange) error {
	asked := x.commands[0]
	if id, ok := asked.Get("mid"); ok {
		asked.Set("id_", id)
		asked.Delete("mid")
	}
	if part(asked.Map, "id_") == nil {
		return refuse(http.StatusBadRequest, "give the minion's id as mid")
	}
	id := value.Text(part(asked.Map, "id_"))
	replace(asked.Map, x.command("wheel", "key.gen_accept").Map)
	pair, err := a.ask(x.Request.Context(), asked, http.StatusBadRequest)
	if err != nil {
		return err
	}
	if !value.Truthy(pair) {
		return refuse(http.StatusConflict, "%s has a key: add force=true to replace it", id)
	}
	x.Header().Set("Content-Type", "application/x-tar")
	x.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": "saltkeys-" + id + ".tar"}))
	// An error from here on means that the client has gone.
	archive := tar.NewWriter(x)
	for _, file := range []struct{ name, half string }{{"minion.pub", "pub"}, {"minion.pem", "priv"}} {
		text := value.Text(part(pair, file.half))
		_ = archive.WriteHeader(&tar.Header{Name: file.name, Mode: 0o600, Size: int64(len(text)), ModTime: time.Now()})
		_, _ = archive.Write([]byte(text))
	}
	_ = archive.Close()
	return nil
}
