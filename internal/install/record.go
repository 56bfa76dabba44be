package install

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"syscall"
)

const (
	recordFile    = "minion.installed"
	recordVersion = 1
)

// Record describes an installed minion. It holds no secret, and anyone on the host may read it.
type Record struct {
	Version   int    `json:"version"`
	ID        string `json:"id"`
	PublicKey string `json:"public_key"`
	Binary    string `json:"binary"`
	SHA256    string `json:"sha256"`
	Init      string `json:"init"`
	Home      string `json:"home,omitempty"`
	// Host is the host's name at the time, which tells it from one with a copy of its disk.
	Host string `json:"host,omitempty"`
}

// ParseRecord reads the content of a record file.
func ParseRecord(data []byte) (Record, error) {
	var record Record
	if err := json.Unmarshal(data, &record); err != nil {
		return Record{}, err
	}
	if record.Version != recordVersion {
		return Record{}, fmt.Errorf("it has format %d, and this version of Natron reads format %d", record.Version, recordVersion)
	}
	return record, nil
}

func readRecord(path string) (Record, error) {
	// Root reads other users' records too, and those could be a pipe or endless.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return Record{}, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return Record{}, fmt.Errorf("%s is not a regular file", path)
	}
	data, err := io.ReadAll(io.LimitReader(file, 64<<10))
	if err != nil {
		return Record{}, err
	}
	record, err := ParseRecord(data)
	if err != nil {
		return Record{}, fmt.Errorf("%s cannot be read: %w", path, err)
	}
	return record, nil
}
