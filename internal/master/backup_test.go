package master_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/backup"
	"github.com/natron-fleet/natron/internal/master"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func acmeFiles() map[string]string {
	return map[string]string{"cloud.providers": "acme: {driver: stub, deploy: False}\n", "cloud.profiles": "small: {provider: acme, size: S}\n"}
}

// configIn is what natron-master makes of a configuration folder.
func configIn(dir string, drivers ...cloud.Kind) master.Config {
	return master.Config{Settings: testenv.Must(settings.LoadMaster(dir)), Drivers: drivers, Log: zap.NewNop()}
}

// configFolder returns a new configuration folder, whose master has its data there and listens on loopback.
func configFolder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	testenv.Must(0, mastertest.WriteFiles(dir, files))
	listenAt(dir, "127.0.0.1:0")
	return dir
}

func listenAt(dir, address string) {
	configure(dir, "root_dir: .\ninterface: 127.0.0.1\nbus_port: "+address[len("127.0.0.1:"):]+"\n")
}

func configure(dir, text string) {
	testenv.Must(0, mastertest.WriteFiles(dir, map[string]string{"master.d/zz-test.conf": text}))
}

func backUp(t *testing.T, dir string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "natron.backup")
	if err := master.Backup(t.Context(), configIn(dir), path); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBackupOfABusyMasterHasKeysAndRecordsOfOneMoment(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, acmeFiles(), new(stubcloud.Cloud).Kind("stub"))
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	// A name has a key from before its record is made until after that has gone.
	for writer := range 4 {
		writers.Go(func() {
			for round := 0; ctx.Err() == nil; round++ {
				one := mastertest.NewMinion(fmt.Sprintf("w%d-%d", writer, round))
				if m.Worker.Fleet.Enrol(ctx, one.Key) != nil {
					return
				}
				_, _ = m.Client.Create(ctx, "small", nil, one.ID)
				_, _ = m.Client.Destroy(ctx, one.ID)
				_ = m.Worker.Fleet.Revoke(ctx, one.Key)
			}
		})
	}
	for withRecords := 0; withRecords < 40; {
		parts := testenv.Must(backup.Read(backUp(t, m.Settings.Dir))).Parts
		for name := range parts[pb.BackupPart_BACKUP_PART_RECORD] {
			if parts[pb.BackupPart_BACKUP_PART_KEY][name] == nil {
				t.Fatalf("%s has a record and no key", name)
			}
		}
		withRecords += min(len(parts[pb.BackupPart_BACKUP_PART_RECORD]), 1)
	}
}

func TestBackupNeverStartsAnInstallationOrCopiesADamagedOne(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "natron.backup")
	unused := configIn(configFolder(t, nil))
	testenv.WantText(t, fmt.Sprint(master.Backup(t.Context(), unused, path)), "no master has run")
	dir, data := usedDataFolder(t)
	block := filepath.Join(data, "bus/jetstream/CORE/streams/KV_keys/msgs/1.blk")
	testenv.Must(0, os.Truncate(block, testenv.Must(os.Stat(block)).Size()/2))
	testenv.WantText(t, fmt.Sprint(master.Backup(t.Context(), configIn(dir), path)), "is damaged")
	_, err := mastertest.Open(dir)
	testenv.WantText(t, fmt.Sprint(err), "is damaged")
	for _, absent := range []string{path, unused.Settings.DataDir()} {
		if _, err := os.Stat(absent); err == nil {
			t.Errorf("%s was made", absent)
		}
	}
}

// largeBackup has the fixture's secrets, and copies of one of its keys and one of its records.
func largeBackup(tb testing.TB, size int) string {
	path, small := filepath.Join(tb.TempDir(), "large.backup"), testenv.Must(backup.Read(formatOne+"natron.backup")).Parts
	record := &pb.Machine{}
	testenv.Must(0, proto.Unmarshal(small[pb.BackupPart_BACKUP_PART_RECORD]["running"], record))
	testenv.Must(0, backup.Write(path, func(add func(*pb.BackupEntry) error) error {
		for name, data := range small[pb.BackupPart_BACKUP_PART_SECRET] {
			testenv.Must(0, add(&pb.BackupEntry{Part: pb.BackupPart_BACKUP_PART_SECRET, Name: name, Data: data}))
		}
		for i := range size {
			key := mastertest.NewMinion(fmt.Sprintf("web%d.example.com", i)).Key
			record.Spec.Name = key.GetId()
			for part, message := range map[pb.BackupPart]proto.Message{pb.BackupPart_BACKUP_PART_KEY: key, pb.BackupPart_BACKUP_PART_RECORD: record} {
				testenv.Must(0, add(&pb.BackupEntry{Part: part, Name: bus.Escape(key.GetId()), Data: testenv.Must(proto.Marshal(message))}))
			}
		}
		return nil
	}))
	return path
}

func TestMoreThanFitsInOneBatchOrPageComesBack(t *testing.T) {
	t.Parallel()
	const size = 2100
	dir := configFolder(t, nil)
	restore(t, dir, largeBackup(t, size), master.RestoreOptions{})
	parts := testenv.Must(backup.Read(backUp(t, dir))).Parts
	if keys, records := len(parts[pb.BackupPart_BACKUP_PART_KEY]), len(parts[pb.BackupPart_BACKUP_PART_RECORD]); keys != size || records != size {
		t.Errorf("%d keys and %d records", keys, records)
	}
}

func BenchmarkTenThousandMachines(b *testing.B) {
	path, dir := largeBackup(b, 10_000), b.TempDir()
	listenAt(dir, "127.0.0.1:0")
	b.Run("restore", func(b *testing.B) {
		for b.Loop() {
			testenv.Must(master.Restore(b.Context(), configIn(dir), path, master.RestoreOptions{Replace: true}))
		}
	})
	mastertest.Resume(b, dir)
	b.Run("backup", func(b *testing.B) {
		for b.Loop() {
			testenv.Must(0, master.Backup(b.Context(), configIn(dir), path))
		}
		b.ReportMetric(float64(testenv.Must(os.Stat(path)).Size()), "bytes")
	})
}
