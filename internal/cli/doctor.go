package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/doctor"
	"github.com/natron-fleet/natron/internal/doctor/cloudfiles"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

type doctorFlags struct {
	maps      []string
	filesOnly bool
}

func (a *app) doctorCommand() *cobra.Command {
	var f doctorFlags
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Say what in a configuration, Salt's included, will and will not work",
		Long: `Say what in a configuration will and will not work. It changes nothing, and runs no template.
The files need no master. If one runs, it also tries each provider and profile, and its own address.
The exit code is 1 if something will fail.`,
		Example: "  natron doctor -c /etc/salt\n  natron doctor -m fleet.map --out json",
		Args:    cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError("doctor takes no arguments: name the configuration folder with -c, and a map with -m")
			}
			return a.doctor(command.Context(), f)
		},
	}
	command.Flags().StringArrayVarP(&f.maps, "map", "m", nil, "also check this map `file`; may be repeated")
	command.Flags().BoolVar(&f.filesOnly, "files-only", false, "ask no master, and so no provider")
	return command
}

func (a *app) doctor(ctx context.Context, f doctorFlags) error {
	if err := a.printing.open(a.Out); err != nil {
		return err
	}
	dir, err := settings.Dir(a.configDir)
	if err != nil {
		return err
	}
	exam, err := doctor.Examine(ctx, dir)
	if err != nil {
		return err
	}
	checkCloudFiles(exam, f.maps)
	if f.filesOnly {
		exam.Add(doctor.Undecided, doctor.NoMaster, value.Pos{}, "%s, because of --files-only", providersSkipped)
	} else if report, err := a.askDoctor(ctx, dir); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		exam.Add(doctor.Undecided, doctor.NoMaster, value.Pos{}, "%s: %v", providersSkipped, err)
	} else {
		exam.AddMasterReport(report)
	}
	if err := a.showFindings(exam); err != nil || exam.Count(doctor.Error) == 0 {
		return err
	}
	return exit(exitFailed, "natron: something in %s will fail", dir)
}

const providersSkipped = "credentials, proxies, profiles at their providers and the master's address were not checked"

func checkCloudFiles(exam *doctor.Exam, paths []string) {
	var maps []*pb.MapFile
	for _, path := range paths {
		file, err := client.ReadMap(path)
		if exam.AddError(doctor.Error, doctor.Unreadable, value.Pos{File: path}, err); err == nil {
			maps = append(maps, file)
		}
	}
	cloudfiles.Check(exam, maps)
}

func (a *app) askDoctor(ctx context.Context, dir string) (*pb.DoctorReport, error) {
	request, credential := &pb.DoctorRequest{}, a.credential
	// Unlike other commands this one expects no master, so it does not wait for one that may be starting.
	if credential == "" {
		configured, err := settings.LoadMaster(dir)
		if err != nil {
			return nil, errors.New("no master can start with these settings")
		}
		request.ConfigDir, credential = dir, filepath.Join(configured.DataDir(), bus.LocalCredentialFile)
	}
	master, err := client.Remote(credential)
	if errors.Is(err, fs.ErrNotExist) && a.credential == "" {
		return nil, fmt.Errorf("no master runs with the configuration in %s", dir)
	} else if err != nil {
		return nil, err
	}
	defer master.Close()
	return master.Doctor(ctx, request)
}
