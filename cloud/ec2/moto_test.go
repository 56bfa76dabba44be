package ec2_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/ec2"
	"github.com/natron-fleet/natron/internal/testenv"
)

// startMoto returns the simulator's URL. Its instances have real public addresses, which must never be dialled.
func startMoto(t *testing.T) (url string) {
	server := exec.CommandContext(t.Context(), testenv.NeedTool(t, "moto_server"), "-H", "127.0.0.1", "-p", "0")
	server.Env = append(os.Environ(), "MOTO_ENABLE_AMI_VALIDATION=1", "MOTO_ENABLE_KEYPAIR_VALIDATION=1", "MOTO_EC2_ENABLE_INSTANCE_TYPE_VALIDATION=1")
	log := testenv.Must(os.Create(filepath.Join(t.TempDir(), "moto.log")))
	defer log.Close()
	server.Stdout, server.Stderr = log, log
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // a timeout runs no clean-up
	testenv.Must(server, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it by then
	listening := regexp.MustCompile(`(http://127\.0\.0\.1:\d+)\s`)
	testenv.Eventually(t, "moto listens", func() bool {
		match := listening.FindSubmatch(testenv.Must(os.ReadFile(log.Name())))
		if match != nil {
			url = string(match[1])
		}
		return match != nil
	})
	return url
}

func TestPassesTheDriverSuiteAgainstMoto(t *testing.T) {
	t.Parallel()
	provider := fmt.Sprintf("{endpoint: %q, id: moto, key: moto, owner: amazon, api_rate_limit: 1000}", startMoto(t))
	for name, profile := range map[string]string{
		"x86":      "size: t3.micro\nimage: al2023-ami-2023*\n" + extras,
		"Graviton": "{size: t4g.micro, image: al2023-ami-2023*, availability_zone: us-east-1b}",
	} {
		t.Run(name, func(t *testing.T) {
			drivertest.Suite{Kind: ec2.Kind(), Provider: provider, Profile: profile, Env: drivertest.Environment(t)}.Run(t)
		})
	}
}
