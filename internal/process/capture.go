package process

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// MaxOutput is how much of each of a command's outputs is kept. The rest is counted and marked.
const MaxOutput = 64 << 20

// pipeGrace is how long to read on after a command has exited while its children hold the output.
const pipeGrace = 250 * time.Millisecond

// capture collects one output of a command. It reads until every writer has gone, even after the
// command has ended, since a daemon that writes to a closed pipe is killed.
type capture struct {
	reader, writer *os.File
	text           chan string
}

func newCapture() (*capture, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &capture{reader: reader, writer: writer, text: make(chan string, 1)}
	go c.collect()
	return c, nil
}

func (c *capture) collect() {
	defer c.reader.Close()
	var text strings.Builder
	_, _ = io.CopyN(&text, c.reader, MaxOutput)
	if cut, _ := io.Copy(io.Discard, c.reader); cut > 0 {
		fmt.Fprintf(&text, "\n[cut: %d more bytes, past the limit of %d MiB]", cut, MaxOutput>>20)
	}
	c.text <- text.String()
	_ = c.reader.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, c.reader)
}

// finish returns what was written, once the command has exited. A nil capture has nothing.
func (c *capture) finish() string {
	if c == nil {
		return ""
	}
	c.writer.Close()
	_ = c.reader.SetReadDeadline(time.Now().Add(pipeGrace))
	return <-c.text
}
