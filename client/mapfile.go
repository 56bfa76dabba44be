package client

import (
	"fmt"
	"io"
	"os"
	"strings"

	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// ReadMap reads a map file for a request to Plan or Apply.
func ReadMap(path string) (*pb.MapFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, value.MaxFileSize+1))
	if err == nil && len(text) > value.MaxFileSize {
		err = fmt.Errorf("%s is larger than the limit of %d MiB; split it", path, value.MaxFileSize>>20)
	}
	return &pb.MapFile{Name: strings.ToValidUTF8(path, "?"), Text: text}, err
}
