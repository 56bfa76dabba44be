package deploy_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/testhost"
)

func TestScriptsRunAsWritten(t *testing.T) {
	machine := start(t, testhost.Options{OnBoot: "mount -t tmpfs -o noexec t /tmp"})
	host := connect(t, target(machine, "admin"))
	for _, c := range []struct{ script, want string }{
		{"", ""},
		{"id -u; pwd; umask; echo error >&2; printf end", "0\n/home/admin\n0022\nerror\nend"},
		{"#!/usr/bin/env bash\necho ${BASH_VERSION:+bash}", "bash\n"},
		{"\uFEFF#!/bin/sh -e\r\necho windows\r\n", "windows\n"},
		{"cat; echo input is empty", "input is empty\n"},
		{"sleep 600 & echo daemon", "daemon\n"},
		{"cd /; export PATH=; exit", ""},
		{"pwd; cat <<EOF\n$((6*7)) 'a' \\\\\nEOF", "/home/admin\n42 'a' \\\n"},
	} {
		if got, err := host.Run(t.Context(), deploy.Command{Script: c.script}); got != c.want || err != nil {
			t.Errorf("%q: got %q, %v", c.script, got, err)
		}
	}
	expectOutput(t, machine, stagedFiles, "")
}

func TestArgumentsStayText(t *testing.T) {
	host := connect(t, target(start(t, testhost.Options{})))
	got, err := host.Run(t.Context(), deploy.Command{Script: `printf '<%s>' "$@"`, Args: []string{"-x", "", "a b", "$(id)'"}})
	if got != "<-x><><a b><$(id)'>" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnyTextReachesAScriptUnchanged(t *testing.T) {
	for name, options := range map[string]testhost.Options{
		"dash": {}, "bash": {Setup: "ln -sf bash /bin/sh; echo LANG=C.UTF-8 >/etc/default/locale"}, "busybox": {Kind: testhost.Busybox},
	} {
		t.Run(name, func(t *testing.T) {
			host := connect(t, target(start(t, options)))
			arrives := func(fail func(string, ...any), text string) {
				got, err := host.Run(t.Context(), deploy.Command{Script: `printf %s "$file"`, Env: map[string]string{"file": text}})
				if got != text || err != nil {
					fail("%q became %q, %v", text, got, err)
				}
			}
			arrives(t.Fatalf, "\x01\xe2\x01")
			pieces := rapid.SliceOf(rapid.OneOf(
				rapid.SampledFrom([]string{"'", `"`, `\`, "\n", "$(x)", "`", "%s", "*", " ", "\t", "!", "$natron_newline", "\x01", "\x7f", "\x81", "\xe2"}),
				rapid.StringMatching(`[^\x00\r]`)))
			rapid.Check(t, func(rt *rapid.T) {
				arrives(rt.Fatalf, strings.Join(pieces.Draw(rt, "text"), ""))
			})
		})
	}
}

func TestFailingScriptIsQuotedBriefly(t *testing.T) {
	host := connect(t, target(start(t, testhost.Options{OnBoot: "mount -t tmpfs -o size=4k t /tmp; cat /dev/zero >/tmp/filler || true"})))
	output, err := host.Run(t.Context(), deploy.Command{Script: `seq 900000; printf '\033[31mthe cause\n'; exit 7 # unseen`})
	expectError(t, err, deploy.ErrCommandFailed, "status 7", "900000 | [31mthe cause")
	if len(output) > 1<<20 || len(output) < 1<<19 || len(err.Error()) > 300 || strings.Contains(err.Error(), "unseen") {
		t.Errorf("%d bytes of output, and the error %q", len(output), err)
	}
	_, err = host.Run(t.Context(), deploy.Command{Env: map[string]string{"a;b": "c"}})
	expectError(t, err, nil, `"a;b"`)
	_, err = host.Run(t.Context(), deploy.Command{Script: "a\x00b"})
	expectError(t, err, nil, "NUL")
}

func TestUnreadInputIsNeverRun(t *testing.T) {
	machine := start(t, testhost.Options{})
	host := connect(t, target(machine, "admin"))
	if _, err := host.Run(t.Context(), deploy.Command{Script: "true", Stdin: []byte(strings.Repeat("touch /tmp/ran\n", 1<<18))}); err != nil {
		t.Fatal(err)
	}
	host.Close()
	eventuallyOutput(t, machine, "! pgrep -f 'natron_lin[e]' && ls /tmp", "")
}

func TestCancelledScriptIsEndedAndTheHostStaysUsable(t *testing.T) {
	machine := start(t, testhost.Options{})
	host := connect(t, target(machine, "plain"))
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := host.Run(ctx, deploy.Command{Script: "sleep 600"})
		failed <- err
	}()
	eventuallyOutput(t, machine, "pgrep -cx sleep", "1")
	cancel()
	expectError(t, <-failed, context.Canceled)
	eventuallyOutput(t, machine, "! pgrep -x sleep && ls /tmp", "")
	if output, err := host.Run(t.Context(), deploy.Command{Script: "echo again"}); output != "again\n" || err != nil {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestUploadIsWholeOrNothing(t *testing.T) {
	machine := start(t, testhost.Options{OnBoot: "mount -t tmpfs -o size=64k t /mnt; echo old >/mnt/file"})
	host := connect(t, target(machine, "admin"))
	upload := func(content io.Reader, path string) error { return host.Upload(t.Context(), content, path, 0o640) }
	if err := errors.Join(upload(strings.NewReader("a\x00b"), "/srv/it's new/$(x) file"), upload(iotest.HalfReader(strings.NewReader("")), "~/-empty")); err != nil {
		t.Fatal(err)
	}
	expectOutput(t, machine, "stat -c '%a %U %n' /srv/* /srv/*/* /home/admin/*; cat /srv/*/* | tr '\\0' 0",
		"755 root /srv/it's new\n640 root /srv/it's new/$(x) file\n640 root /home/admin/-empty\na0b")

	expectError(t, upload(strings.NewReader(strings.Repeat("x", 4<<20)), "/mnt/file"), deploy.ErrCommandFailed, "/mnt/file", "No space left")
	expectError(t, upload(strings.NewReader("x"), "/mnt"), deploy.ErrCommandFailed, "is a folder")
	expectError(t, upload(iotest.ErrReader(io.ErrNoProgress), "/mnt/file"), io.ErrNoProgress)
	expectOutput(t, machine, "ls -A /mnt; cat /mnt/file", "file\nold")
}
