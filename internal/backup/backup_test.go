package backup

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func writing(entries ...*pb.BackupEntry) func(func(*pb.BackupEntry) error) error {
	return func(add func(*pb.BackupEntry) error) (err error) {
		for _, entry := range entries {
			err = errors.Join(err, add(entry))
		}
		return err
	}
}

func fileOf(tb testing.TB, entries ...*pb.BackupEntry) []byte {
	path := filepath.Join(tb.TempDir(), "backup")
	testenv.Must(0, Write(path, writing(entries...)))
	return testenv.Must(os.ReadFile(path))
}

func readBytes(file []byte) (*Contents, error) { return read(bytes.NewReader(file), int64(len(file))) }

func oneKey() *pb.BackupEntry {
	return &pb.BackupEntry{Part: pb.BackupPart_BACKUP_PART_KEY, Name: "web1", Data: []byte("key")}
}

func TestTheLastVersionOfEachEntryIsRead(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var entries []*pb.BackupEntry
		want := map[string]string{}
		for range rapid.IntRange(0, 20).Draw(r, "entries") {
			entry := &pb.BackupEntry{
				Part: pb.BackupPart(rapid.Int32Range(1, 5).Draw(r, "part")), Name: rapid.StringMatching("[ab]?").Draw(r, "name"),
				Data: rapid.SliceOf(rapid.Byte()).Draw(r, "data"), Deleted: rapid.Bool().Draw(r, "deleted"),
			}
			entries = append(entries, entry)
			name := entry.GetPart().String() + entry.GetName()
			if want[name] = string(entry.GetData()); entry.GetDeleted() {
				delete(want, name)
			}
		}
		got := map[string]string{}
		for part, named := range testenv.Must(readBytes(fileOf(t, entries...))).Parts {
			for name, data := range named {
				got[part.String()+name] = string(data)
			}
		}
		if !maps.Equal(got, want) {
			r.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestAnyChangedMissingOrAddedByteIsRefused(t *testing.T) {
	good := fileOf(t, oneKey())
	for at := range good {
		changed := bytes.Clone(good)
		changed[at] ^= 1
		for _, bad := range [][]byte{changed, good[:at], append(bytes.Clone(good), good[at])} {
			if _, err := readBytes(bad); err == nil {
				t.Fatalf("damage at byte %d passed", at)
			}
		}
	}
}

func TestWhatALaterVersionWroteIsRefusedWithTheWayOut(t *testing.T) {
	for _, file := range [][]byte{[]byte("natron backup 2\n"), fileOf(t, &pb.BackupEntry{Part: 99})} {
		_, err := readBytes(file)
		testenv.WantText(t, fmt.Sprint(err), "or a later one")
	}
}

func TestFileIsPrivateAndReplacesOnlyABackupAndOnlyWhenWhole(t *testing.T) {
	dir := t.TempDir()
	path, other := filepath.Join(dir, "backup"), filepath.Join(dir, "master")
	testenv.Must(0, errors.Join(os.WriteFile(path, fileOf(t), 0o644), os.WriteFile(other, []byte("bus_port: 1\n"), 0o644)))
	testenv.Must(0, Write(path, writing(oneKey())))
	if err := Write(path, func(func(*pb.BackupEntry) error) error { return errors.ErrUnsupported }); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a failed backup gave %v", err)
	}
	testenv.WantText(t, fmt.Sprint(Write(other, writing())), "is no backup")
	mode, kept := testenv.Must(os.Stat(path)).Mode(), testenv.Must(Read(path)).Parts[pb.BackupPart_BACKUP_PART_KEY]
	if files := testenv.Must(os.ReadDir(dir)); mode != 0o600 || len(kept) != 1 || len(files) != 2 {
		t.Errorf("mode %v, keys %v, files %v", mode, kept, files)
	}
}

func FuzzUnpack(f *testing.F) {
	file := fileOf(f, oneKey())
	f.Add(file[strings.IndexByte(string(file), '\n')+1 : len(file)-32])
	f.Fuzz(func(t *testing.T, packed []byte) {
		if contents, err := unpack(bytes.NewReader(packed)); (contents == nil) == (err == nil) {
			t.Errorf("%v, %v", contents, err)
		}
	})
}
