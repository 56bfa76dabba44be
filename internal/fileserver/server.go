package fileserver

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/internal/digest"
	pb "github.com/natron-fleet/natron/proto"
)

// These keep every reply under 900 KiB: the data, and at worst an error for each range.
const (
	maxData      = 512 << 10
	maxRanges    = 1000
	maxErrorText = 300
	maxEnvNames  = 256 << 10
)

var errStale = errors.New("changed on the master during this job; run it again")

// Server answers minions' requests from file roots.
type Server struct{ roots *Roots }

// NewServer returns a server of these roots.
func NewServer(roots *Roots) *Server { return &Server{roots} }

// Serve answers one request, which it does not trust. The reply is never nil or larger than 900 KiB.
func (s *Server) Serve(ctx context.Context, request *pb.FilesRequest) *pb.FilesReply {
	var (
		reply pb.FilesReply
		err   error
	)
	switch {
	case request.GetListing() != nil:
		reply.Listing, err = s.page(ctx, request.GetEnv(), request.GetListing())
	case request.GetContent() != nil:
		reply.Data, err = s.content(ctx, request.GetEnv(), request.GetContent().GetRanges())
	default:
		err = errors.New("the master does not know this kind of file request; upgrade it")
	}
	if err != nil {
		return &pb.FilesReply{Error: errorText(err)}
	}
	return &reply
}

// errorText fits an error into a reply, keeping its end, where the cause is.
func errorText(err error) string {
	if err == nil {
		return ""
	}
	text := err.Error()
	return strings.ToValidUTF8(text[max(0, len(text)-maxErrorText):], "?")
}

type encodedListing struct {
	data   []byte
	sha256 string
	err    error
}

func (t *tree) encoded() encodedListing {
	t.encoding.Do(func() {
		listing := &pb.Listing{Entries: make([]*pb.ListingEntry, len(t.nodes))}
		for i, found := range t.nodes {
			file, err := found.describe()
			sum, _ := hex.DecodeString(file.SHA256)
			listing.Entries[i] = &pb.ListingEntry{
				Path: []byte(file.Path), Mode: uint32(file.Mode), Size: file.Size, Sha256: sum, Link: []byte(file.Link), Error: errorText(err),
			}
		}
		t.listing.data, t.listing.err = proto.MarshalOptions{Deterministic: true}.Marshal(listing)
		t.listing.sha256 = digest.OfBytes(t.listing.data).Hex
	})
	return t.listing
}

// latest returns the last walk's result, which is enough to serve what a request names by hash.
func (r *Roots) latest(name string) *tree {
	if env, ok := r.environments[name]; ok {
		return env.latest.Load()
	}
	return &tree{}
}

func (s *Server) page(ctx context.Context, env string, request *pb.ListingRequest) (*pb.ListingPage, error) {
	offset, walked := request.GetOffset(), s.roots.latest(env)
	if offset == 0 || walked.encoded().sha256 != request.GetSha256() {
		var err error
		if walked, err = s.roots.current(ctx, env); err != nil {
			return nil, err
		}
	}
	listing := walked.encoded()
	page := &pb.ListingPage{Environments: s.roots.names(), Sha256: listing.sha256, Size: int64(len(listing.data))}
	switch same := listing.sha256 == request.GetSha256(); {
	case proto.Size(page) > maxEnvNames:
		return nil, errors.New("file_roots has too many environments to list")
	case offset == 0 && same, offset != 0 && !same:
	case offset < 0 || offset > page.Size:
		return nil, errors.New("the offset is outside the listing")
	default:
		page.Data = listing.data[offset:min(offset+maxData, page.Size)]
	}
	return page, listing.err
}

func (s *Server) content(ctx context.Context, env string, ranges []*pb.FileRange) ([]*pb.FileData, error) {
	var total int64
	for _, part := range ranges {
		if total += int64(part.GetLength()); part.GetLength() < 0 || part.GetOffset() < 0 || total > maxData || len(ranges) > maxRanges {
			return nil, fmt.Errorf("a request may ask for %d ranges and %d bytes, none of them negative", maxRanges, maxData)
		}
	}
	walked, fresh := s.roots.latest(env), false
	data := make([]*pb.FileData, len(ranges))
	for i, part := range ranges {
		content, err := walked.read(part)
		if err != nil && !fresh { // the listing may be another master's, or the file only touched
			if walked, err = s.roots.current(ctx, env); err != nil {
				return nil, err
			}
			fresh = true
			content, err = walked.read(part)
		}
		data[i] = &pb.FileData{Data: content, Error: errorText(err)}
	}
	return data, nil
}

func (t *tree) read(part *pb.FileRange) ([]byte, error) {
	found, ok := find(t.nodes, string(part.GetPath()))
	if !ok || found.mode.IsDir() {
		return nil, errStale
	}
	described, err := found.describe()
	switch {
	case err != nil:
		return nil, err
	case described.SHA256 != part.GetSha256():
		return nil, errStale
	case part.GetOffset() > described.Size-int64(part.GetLength()):
		return nil, errors.New("the range is outside the file")
	}
	file, err := found.open()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errStale
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	content := make([]byte, part.GetLength())
	_, err = file.ReadAt(content, part.GetOffset())
	if found.checkUnchanged(file) != nil {
		return nil, errStale
	} else if err != nil {
		return nil, err
	}
	return content, nil
}
