package fileserver

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/diskcache"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// listingAttempts is how often a listing may change while its pages are being read.
	listingAttempts = 3
	maxListing      = 256 << 20
)

// Ask sends a request to a Server. It is called from several goroutines, and must have a deadline.
type Ask = func(context.Context, *pb.FilesRequest) (*pb.FilesReply, error)

// Cache is a minion's copy of what it has fetched from the master. It holds nothing in memory.
type Cache struct{ folder diskcache.Folder }

// NewCache returns the cache in a minion's data folder. It touches nothing yet.
func NewCache(dataDir string) *Cache {
	return &Cache{diskcache.New(dataDir, diskcache.DefaultLimit)}
}

// Snapshot returns one job's view of the master's files.
func (c *Cache) Snapshot(ask Ask) execution.Files {
	return &remoteSnapshot{folder: c.folder, send: ask, listings: map[string][]*listed{}}
}

type remoteSnapshot struct {
	folder       diskcache.Folder
	send         Ask
	environments []string
	listings     map[string][]*listed
	// room is how much may be stored before the cache is trimmed again.
	room int64
}

// listed is an entry of the master's listing.
type listed struct {
	file    execution.File
	problem string
	// considered is set once the file has been weighed for fetching ahead.
	considered bool
}

func (l *listed) name() string { return l.file.Path }

func (l *listed) describe() (execution.File, error) {
	if l.problem != "" {
		return l.file, fmt.Errorf("the master cannot read %s: %s", l.file.Path, l.problem)
	}
	return l.file, nil
}

func sha256Digest(sum string) digest.Digest {
	return digest.Digest{Algorithm: digest.Default, Hex: sum}
}

func (s *remoteSnapshot) Environments(ctx context.Context) ([]string, error) {
	if len(s.listings) == 0 {
		if _, err := s.listing(ctx, baseEnv); err != nil {
			return nil, err
		}
	}
	return slices.Clone(s.environments), nil
}

func (s *remoteSnapshot) Stat(ctx context.Context, env, name string) (execution.File, error) {
	entries, err := s.listing(ctx, env)
	if err != nil {
		return execution.File{}, err
	}
	return stat(entries, env, name)
}

func (s *remoteSnapshot) List(ctx context.Context, env, folder string) ([]execution.File, error) {
	entries, err := s.listing(ctx, env)
	if err != nil {
		return nil, err
	}
	return list(entries, folder)
}

func (s *remoteSnapshot) ask(ctx context.Context, request *pb.FilesRequest) (*pb.FilesReply, error) {
	reply, err := s.send(ctx, request)
	if err == nil && reply.GetError() != "" {
		err = errors.New(reply.GetError())
	}
	if err != nil {
		return nil, fmt.Errorf("ask the master for files of environment %s: %w", request.GetEnv(), err)
	}
	return reply, nil
}

func (s *remoteSnapshot) listing(ctx context.Context, env string) ([]*listed, error) {
	if entries, ok := s.listings[env]; ok {
		return entries, nil
	}
	encoded, err := s.refreshListing(ctx, env)
	if err != nil {
		return nil, err
	}
	var listing pb.Listing
	if err := proto.Unmarshal(encoded, &listing); err != nil {
		return nil, fmt.Errorf("the master's listing of environment %s: %w", env, err)
	}
	entries := make([]*listed, len(listing.GetEntries()))
	for i, e := range listing.GetEntries() {
		entries[i] = &listed{problem: e.GetError(), file: execution.File{
			Path: string(e.GetPath()), Mode: fs.FileMode(e.GetMode()), Size: e.GetSize(), SHA256: hex.EncodeToString(e.GetSha256()), Link: string(e.GetLink()),
		}}
	}
	s.listings[env] = entries
	return entries, nil
}

// storedListing returns the listing that the last job saw, and its hash, or nothing.
func (s *remoteSnapshot) storedListing(key string) ([]byte, string) {
	sum, _ := s.folder.Recall(key)
	if path, ok := s.folder.Get(sum); ok {
		if encoded, err := os.ReadFile(path); err == nil {
			return encoded, sum.Hex
		}
	}
	return nil, ""
}

func (s *remoteSnapshot) refreshListing(ctx context.Context, env string) ([]byte, error) {
	key := "listing " + env
	stored, storedSum := s.storedListing(key)
	for range listingAttempts {
		first, err := s.page(ctx, env, storedSum, 0)
		if err != nil {
			return nil, err
		}
		if s.environments = first.GetEnvironments(); storedSum != "" && first.GetSha256() == storedSum {
			return stored, nil
		}
		encoded, err := s.remainingPages(ctx, env, first)
		if err != nil {
			return nil, err
		}
		if sum := digest.OfBytes(encoded); sum.Hex == first.GetSha256() {
			s.makeRoom(first.GetSize())
			// A full disk costs the next job this transfer again, and need not fail this one.
			if _, _, err := s.folder.PutBytes(sum, encoded); err == nil {
				_ = s.folder.Note(key, sum)
			}
			return encoded, nil
		}
	}
	return nil, fmt.Errorf("environment %s keeps changing on the master, or differs between masters; try again", env)
}

// remainingPages stops short if the listing changes.
func (s *remoteSnapshot) remainingPages(ctx context.Context, env string, first *pb.ListingPage) ([]byte, error) {
	if first.GetSize() > maxListing {
		return nil, fmt.Errorf("the listing of environment %s is larger than %d MiB", env, maxListing>>20)
	}
	encoded := slices.Clone(first.GetData())
	for page := first; len(page.GetData()) > 0 && int64(len(encoded)) < first.GetSize(); {
		var err error
		if page, err = s.page(ctx, env, first.GetSha256(), len(encoded)); err != nil {
			return nil, err
		}
		encoded = append(encoded, page.GetData()...)
	}
	return encoded, nil
}

func (s *remoteSnapshot) page(ctx context.Context, env, sum string, offset int) (*pb.ListingPage, error) {
	reply, err := s.ask(ctx, &pb.FilesRequest{Env: env, Kind: &pb.FilesRequest_Listing{Listing: &pb.ListingRequest{Sha256: sum, Offset: int64(offset)}}})
	return reply.GetListing(), err
}

// makeRoom trims with some to spare, so that a job reads the cache's folder only now and then.
func (s *remoteSnapshot) makeRoom(needed int64) {
	const spare = 16 << 20
	if s.room -= needed; s.room < 0 {
		s.folder.MakeRoom(needed + spare)
		s.room = spare
	}
}
