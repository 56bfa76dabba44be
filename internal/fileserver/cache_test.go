package fileserver

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
)

const maxMessage = 900 << 10

// wire passes requests to a server, and checks that both messages could cross the bus.
type wire struct {
	tb           testing.TB
	server       *Server
	trips, bytes atomic.Int64
	before       func(*pb.FilesRequest)
}

func newWire(tb testing.TB, roots *Roots) *wire {
	return &wire{tb: tb, server: NewServer(roots), before: func(*pb.FilesRequest) {}}
}

func (w *wire) ask(ctx context.Context, request *pb.FilesRequest) (*pb.FilesReply, error) {
	w.trips.Add(1)
	w.before(request)
	reply := w.server.Serve(ctx, request)
	encoded, err := proto.Marshal(reply)
	if err != nil || len(encoded) > maxMessage || proto.Size(request) > maxMessage {
		w.tb.Errorf("a request of %d bytes got %d: %v", proto.Size(request), len(encoded), err)
	}
	w.bytes.Add(int64(len(encoded)))
	return reply, nil
}

func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func TestRoundTripsDoNotGrowWithTheNumberOfFiles(t *testing.T) {
	root, cache := t.TempDir(), NewCache(t.TempDir())
	name := func(i int) string { return fmt.Sprintf("formula%d/file%d", i%10, i) }
	for i := range 200 {
		put(t, root, name(i), name(i))
	}
	roots := base(root)
	run := func(kind string, wantTrips int64) *wire {
		w := newWire(t, roots)
		files := cache.Snapshot(w.ask)
		_, err := files.Environments(t.Context())
		must(t, err)
		for i := range 200 {
			if got := contentOf(t, files, name(i)); !strings.HasPrefix(got, name(i)) {
				t.Fatalf("%s holds %q", name(i), got)
			}
		}
		if w.trips.Load() != wantTrips {
			t.Errorf("%s run: %d round trips, want %d", kind, w.trips.Load(), wantTrips)
		}
		return w
	}
	run("first", 2)
	if w := run("unchanged", 1); w.bytes.Load() > 200 {
		t.Errorf("an unchanged run read %d bytes", w.bytes.Load())
	}
	for i := range 30 {
		put(t, root, name(i), name(i)+" edited")
	}
	run("edited", 2)
}

func TestALargeListingIsPagedAndRestartsIfItChanges(t *testing.T) {
	root := t.TempDir()
	folder := strings.Repeat(strings.Repeat("d", 200)+"/", 10)
	for i := range 600 {
		put(t, root, fmt.Sprint(folder, i), fmt.Sprint(i))
	}
	w := newWire(t, base(root))
	w.before = func(*pb.FilesRequest) {
		if w.trips.Load() == 2 { // as if another master, with a newer tree, answered
			put(t, root, folder+"late", "late")
			w.server = NewServer(base(root))
		}
	}
	files := NewCache(t.TempDir()).Snapshot(w.ask)
	listed, err := files.List(t.Context(), "base", folder)
	must(t, err)
	if len(listed) != 601 || w.trips.Load() < 4 {
		t.Errorf("%d files in %d pages", len(listed), w.trips.Load())
	}
	_, err = files.Fetch(t.Context(), "base", listed...)
	must(t, err)
}

func TestALargeFileComesInSeveralChunksAtOnce(t *testing.T) {
	root, content := t.TempDir(), noise(1, inFlight*chunkSize+17)
	put(t, root, "large", content)
	w := newWire(t, base(root))
	var together sync.WaitGroup
	together.Add(inFlight)
	w.before = func(request *pb.FilesRequest) {
		if ranges := request.GetContent().GetRanges(); len(ranges) > 0 && ranges[0].GetLength() == chunkSize {
			together.Done()
			together.Wait()
		}
	}
	if contentOf(t, NewCache(t.TempDir()).Snapshot(w.ask), "large") != content {
		t.Error("the content differs")
	}
}

func TestLargeFilesShareOneFullWindow(t *testing.T) {
	root := t.TempDir()
	for i := range inFlight {
		put(t, root, fmt.Sprint(i), noise(byte(i), 2*chunkSize))
	}
	w := newWire(t, base(root))
	files := NewCache(t.TempDir()).Snapshot(w.ask)
	listed, err := files.List(t.Context(), "base", "")
	must(t, err)
	// Requests are answered a window at a time, which one file alone cannot fill.
	var arrived atomic.Int64
	full := []chan struct{}{make(chan struct{}), make(chan struct{})}
	w.before = func(*pb.FilesRequest) {
		number := arrived.Add(1) - 1
		if number%inFlight == inFlight-1 {
			close(full[number/inFlight])
		}
		<-full[number/inFlight]
	}
	_, err = files.Fetch(t.Context(), "base", listed...)
	must(t, err)
	for i := range inFlight {
		if contentOf(t, files, fmt.Sprint(i)) != noise(byte(i), 2*chunkSize) {
			t.Errorf("file %d differs", i)
		}
	}
}

func TestAFileThatChangesMidTransferIsAnErrorAndTheNextJobGetsIt(t *testing.T) {
	root, dataDir := t.TempDir(), t.TempDir()
	put(t, root, "large", noise(1, 3*chunkSize))
	w, newer := newWire(t, base(root)), noise(2, 3*chunkSize)
	w.before = func(request *pb.FilesRequest) {
		if ranges := request.GetContent().GetRanges(); len(ranges) > 0 && ranges[0].GetOffset() == chunkSize {
			put(t, root, "large", newer)
		}
	}
	files := NewCache(dataDir).Snapshot(w.ask)
	file, err := files.Stat(t.Context(), "base", "large")
	must(t, err)
	if _, err := files.Fetch(t.Context(), "base", file); err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("got %v", err)
	}
	if left, _ := filepath.Glob(dataDir + "/cache/*/partial-*"); len(left) > 0 {
		t.Errorf("left %q", left)
	}
	if contentOf(t, NewCache(dataDir).Snapshot(newWire(t, base(root)).ask), "large") != newer {
		t.Error("the next job did not get the new content")
	}
}

func TestADamagedCacheIsMendedAndSharedBetweenProcesses(t *testing.T) {
	root, dataDir := t.TempDir(), t.TempDir()
	put(t, root, "file", "content")
	fresh := func() execution.Files { return NewCache(dataDir).Snapshot(newWire(t, base(root)).ask) }
	contentOf(t, fresh(), "file")
	stored, _ := filepath.Glob(dataDir + "/cache/v1/*")
	for _, path := range stored {
		must(t, os.WriteFile(path, []byte("damaged"), 0o600))
	}
	var jobs sync.WaitGroup
	for range 8 {
		jobs.Go(func() {
			if got := contentOf(t, fresh(), "file"); got != "content" {
				t.Errorf("read %q", got)
			}
		})
	}
	jobs.Wait()
	if info, err := os.Stat(dataDir + "/cache"); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v, %v", info, err)
	}
}

func FuzzServeAnswersAnythingWithinBounds(f *testing.F) {
	top := f.TempDir()
	put(f, top, "secret", "secret")
	put(f, top, "base/file", strings.Repeat("x", maxMessage+1))
	w, sum := newWire(f, base(top+"/base")), digest.OfBytes([]byte(strings.Repeat("x", maxMessage+1))).Hex
	f.Add("base", "../secret", digest.OfBytes([]byte("secret")).Hex, int64(0), int32(6), uint16(1))
	f.Add("base", "file", sum, int64(0), int32(maxMessage), uint16(1))
	f.Add("base", "file", sum, int64(0), int32(chunkSize), uint16(4))
	f.Add("base", "file", sum, int64(math.MaxInt64), int32(1), uint16(1))
	f.Add("base", "file", sum, int64(-1), int32(-1), uint16(1))
	f.Add("base", "file", sum, int64(0), int32(500), uint16(maxRanges))
	f.Add("../", "", "", int64(7), int32(0), uint16(5000))
	f.Fuzz(func(t *testing.T, env, name, sum string, offset int64, length int32, count uint16) {
		content := &pb.ContentRequest{}
		for range count {
			content.Ranges = append(content.Ranges, &pb.FileRange{Path: []byte(name), Sha256: sum, Offset: offset, Length: length})
		}
		for _, request := range []*pb.FilesRequest{
			nil, {Env: env, Kind: &pb.FilesRequest_Content{Content: content}},
			{Env: env, Kind: &pb.FilesRequest_Listing{Listing: &pb.ListingRequest{Sha256: sum, Offset: offset}}},
		} {
			encoded, err := proto.Marshal(w.server.Serve(t.Context(), request))
			if err != nil || len(encoded) > maxMessage || strings.Contains(string(encoded), "secret") {
				t.Errorf("a reply of %d bytes: %v", len(encoded), err)
			}
		}
	})
}
