package fileserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"

	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	chunkSize = 256 << 10
	inFlight  = 8
	// Files up to aheadSize are fetched before they are asked for, up to aheadBudget at a time.
	aheadSize   = 32 << 10
	aheadBudget = chunkSize
	// maxRangeNames keeps a request with long paths well inside the bus's limit.
	maxRangeNames = 256 << 10
)

// transfer is a file to get. Only one that was asked for can fail the fetch.
type transfer struct {
	file   execution.File
	asked  bool
	stored string
}

func (s *remoteSnapshot) Fetch(ctx context.Context, env string, files ...execution.File) ([]string, error) {
	entries, err := s.listing(ctx, env)
	if err != nil {
		return nil, err
	}
	var (
		byHash  = map[string]*transfer{}
		missing []*transfer
		size    int64
	)
	for _, file := range files {
		if byHash[file.SHA256] != nil {
			continue
		}
		if found, ok := find(entries, file.Path); !ok || found.file != file || file.Mode.IsDir() {
			return nil, notFound(env, file.Path)
		}
		stored, intact := s.folder.Get(sha256Digest(file.SHA256))
		byHash[file.SHA256] = &transfer{file: file, asked: true, stored: stored}
		if !intact {
			missing, size = append(missing, byHash[file.SHA256]), size+file.Size
		}
	}
	if len(missing) > 0 {
		s.makeRoom(size + aheadBudget)
		if err := s.get(ctx, env, append(missing, s.ahead(entries, missing[0].file.Path, byHash)...)); err != nil {
			return nil, err
		}
	}
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = byHash[file.SHA256].stored
	}
	return paths, nil
}

// ahead picks small files that the cache lacks, nearest to a missing one first: the SLS files and
// templates that the job is likely to ask for next, one by one.
func (s *remoteSnapshot) ahead(entries []*listed, near string, taken map[string]*transfer) []*transfer {
	var picked []*transfer
	budget, looks := int64(aheadBudget), 4*maxRanges
	for folder := near; folder != "."; {
		folder = path.Dir(folder)
		for _, candidate := range below(entries, folder) {
			file := candidate.file
			if candidate.considered || file.Mode.IsDir() || file.Size > aheadSize || candidate.problem != "" || taken[file.SHA256] != nil {
				continue
			}
			if looks--; looks < 0 || file.Size > budget || len(picked) == maxRanges/2 {
				return picked
			}
			if candidate.considered = true; !s.folder.Has(sha256Digest(file.SHA256)) {
				taken[file.SHA256] = &transfer{file: file}
				picked, budget = append(picked, taken[file.SHA256]), budget-file.Size
			}
		}
	}
	return picked
}

// get fetches small files many to a request, and large ones a chunk to a request. They all share one
// window of requests, which stays full from one file to the next.
func (s *remoteSnapshot) get(ctx context.Context, env string, transfers []*transfer) error {
	var small, large []*transfer
	for _, t := range transfers {
		if t.file.Size > chunkSize {
			large = append(large, t)
		} else {
			small = append(small, t)
		}
	}
	requests := make(window, inFlight)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for len(small) > 0 {
		batch := small[:batchLength(small)]
		small = small[len(batch):]
		requests.start(group, func() error { return s.getSmall(ctx, env, batch) })
	}
	for _, t := range large {
		group.Go(func() error {
			return s.store(t, func(file *os.File) error { return s.getChunks(ctx, requests, env, t.file, file) })
		})
	}
	return group.Wait()
}

// window holds a token for each request that is under way.
type window chan struct{}

func (w window) start(group *errgroup.Group, request func() error) {
	w <- struct{}{}
	group.Go(func() error {
		defer func() { <-w }()
		return request()
	})
}

func batchLength(transfers []*transfer) int {
	var data, names int64
	for i, t := range transfers {
		data, names = data+t.file.Size, names+int64(len(t.file.Path))
		if i > 0 && (i == maxRanges || data > maxData || names > maxRangeNames) {
			return i
		}
	}
	return len(transfers)
}

func (s *remoteSnapshot) getSmall(ctx context.Context, env string, batch []*transfer) error {
	ranges := make([]*pb.FileRange, len(batch))
	for i, t := range batch {
		ranges[i] = rangeOf(t.file, 0)
	}
	data, err := s.read(ctx, env, ranges...)
	if err != nil {
		return err
	}
	for i, t := range batch {
		if err := s.store(t, func(file *os.File) error { return writeAt(file, data[i], 0) }); err != nil && t.asked {
			return err
		}
	}
	return nil
}

func (s *remoteSnapshot) getChunks(ctx context.Context, requests window, env string, from execution.File, to *os.File) error {
	group, groupCtx := errgroup.WithContext(ctx)
	for offset := int64(0); offset < from.Size && groupCtx.Err() == nil; offset += chunkSize {
		requests.start(group, func() error {
			data, err := s.read(groupCtx, env, rangeOf(from, offset))
			if err != nil {
				return err
			}
			return writeAt(to, data[0], offset)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func rangeOf(file execution.File, offset int64) *pb.FileRange {
	return &pb.FileRange{Path: []byte(file.Path), Sha256: file.SHA256, Offset: offset, Length: int32(min(chunkSize, file.Size-offset))}
}

func (s *remoteSnapshot) read(ctx context.Context, env string, ranges ...*pb.FileRange) ([]*pb.FileData, error) {
	reply, err := s.ask(ctx, &pb.FilesRequest{Env: env, Kind: &pb.FilesRequest_Content{Content: &pb.ContentRequest{Ranges: ranges}}})
	if err == nil && len(reply.GetData()) != len(ranges) {
		err = fmt.Errorf("asked the master for %d files, and got %d", len(ranges), len(reply.GetData()))
	}
	return reply.GetData(), err
}

func writeAt(file *os.File, data *pb.FileData, offset int64) error {
	if data.GetError() != "" {
		return errors.New(data.GetError())
	}
	_, err := file.WriteAt(data.GetData(), offset)
	return err
}

func (s *remoteSnapshot) store(t *transfer, fill func(*os.File) error) (err error) {
	t.stored, _, err = s.folder.Put(sha256Digest(t.file.SHA256), fill)
	if _, mixed := errors.AsType[*digest.Mismatch](err); mixed {
		err = errStale
	}
	if err != nil {
		return fmt.Errorf("salt://%s: %w", t.file.Path, err)
	}
	return nil
}
