// Package backup reads and writes backup files.
//
// A file is a line that names its format, then gzipped protobuf messages, each after its length, and
// last the SHA-256 of all that. It appears whole or not at all, and only its owner can read it. It is
// not encrypted. Writing takes no memory for each entry; reading keeps what a master would.
package backup

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/natron-fleet/natron/internal/version"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	format    = 1
	firstLine = "natron backup %d\n"
)

// Write replaces the file at path with the entries that fill adds. If that fails, the file is as it was.
func Write(path string, fill func(add func(*pb.BackupEntry) error) error) error {
	if found, err := os.Stat(path); err == nil && (!found.Mode().IsRegular() || found.Size() > 0 && !isBackup(path)) {
		return fmt.Errorf("%s exists and is no backup, so it was left alone: name another file", path)
	}
	// Left to itself, the library would put the CA's key in the folder for temporary files.
	file, err := renameio.NewPendingFile(path, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	sum := sha256.New()
	summed := bufio.NewWriter(io.MultiWriter(file, sum))
	fmt.Fprintf(summed, firstLine, format)
	packed, _ := gzip.NewWriterLevel(summed, gzip.BestSpeed) // Only a wrong level fails.
	if _, err := protodelim.MarshalTo(packed, &pb.BackupHeader{Made: timestamppb.Now(), Version: version.String()}); err != nil {
		return err
	}
	if err := fill(func(entry *pb.BackupEntry) error {
		_, err := protodelim.MarshalTo(packed, entry)
		return err
	}); err != nil {
		return err
	}
	if err := errors.Join(packed.Close(), summed.Flush()); err != nil {
		return err
	}
	if _, err := file.Write(sum.Sum(nil)); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func isBackup(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = readFormat(bufio.NewReader(file))
	return err == nil
}

func readFormat(from *bufio.Reader) (found int, err error) {
	line, err := from.ReadSlice('\n')
	if err == nil {
		_, err = fmt.Sscanf(string(line), firstLine, &found)
	}
	return found, err
}

// Contents is what a backup holds.
type Contents struct {
	Made    time.Time
	Version string
	// Parts has the last version of each entry that was not deleted, by name. No part is nil.
	Parts map[pb.BackupPart]map[string][]byte
}

// Read returns a backup's contents, once the whole file has passed its checksum.
func Read(path string) (*Contents, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file: a backup is read twice, so put it in one", path)
	}
	contents, err := read(file, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return contents, nil
}

func read(file io.ReaderAt, size int64) (*Contents, error) {
	switch found, err := readFormat(bufio.NewReader(io.NewSectionReader(file, 0, size))); {
	case err != nil:
		return nil, errors.New("is not a file from `natron-master backup`")
	case found != format:
		return nil, fmt.Errorf("has format %d, and this version reads %d: use the version that wrote it, or a later one", found, format)
	}
	end := max(size-sha256.Size, 0)
	sum, written := sha256.New(), make([]byte, size-end)
	_, err := io.Copy(sum, io.NewSectionReader(file, 0, end))
	if err == nil {
		_, err = file.ReadAt(written, end)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	if !bytes.Equal(sum.Sum(nil), written) {
		return nil, errors.New("fails its checksum, so it is damaged or cut short: use another copy")
	}
	start := int64(len(fmt.Sprintf(firstLine, format)))
	contents, err := unpack(io.NewSectionReader(file, start, max(end-start, 0)))
	if err != nil {
		return nil, fmt.Errorf("cannot be unpacked: %w", err)
	}
	return contents, nil
}

func unpack(packed io.Reader) (*Contents, error) {
	plain, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	messages, header := bufio.NewReader(plain), &pb.BackupHeader{}
	if err := protodelim.UnmarshalFrom(messages, header); err != nil {
		return nil, err
	}
	contents := &Contents{Made: header.GetMade().AsTime(), Version: header.GetVersion(), Parts: map[pb.BackupPart]map[string][]byte{}}
	for number := range pb.BackupPart_name {
		contents.Parts[pb.BackupPart(number)] = map[string][]byte{}
	}
	delete(contents.Parts, pb.BackupPart_BACKUP_PART_UNSPECIFIED)
	for {
		entry := &pb.BackupEntry{}
		err := protodelim.UnmarshalFrom(messages, entry)
		switch part := contents.Parts[entry.GetPart()]; {
		case errors.Is(err, io.EOF):
			return contents, nil
		case err != nil:
			return nil, err
		case part == nil:
			return nil, fmt.Errorf("it holds a kind of entry that this version would lose; use version %.40q or a later one", contents.Version)
		case entry.GetDeleted():
			delete(part, entry.GetName())
		default:
			part[entry.GetName()] = entry.GetData()
		}
	}
}
