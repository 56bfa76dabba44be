package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// MaxOutput is how much of each of a command's outputs is kept. The rest is counted and marked.
const MaxOutput = 64 << 20

// pipeGrace is how long to read on after a command has exited while its children hold the output.
const pipeGrace = 250 * time.Millisecond

// capture collects one output of a command.
type capture struct {
	reader, writer *os.File
	kept           strings.Builder
	cut            int64
	done           chan struct{}
}

func newCapture() (*capture, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &capture{reader: reader, writer: writer, done: make(chan struct{})}
	go c.collect()
	return c, nil
}

func (c *capture) Write(data []byte) (int, error) {
	room := min(len(data), MaxOutput-c.kept.Len())
	c.kept.Write(data[:room])
	c.cut += int64(len(data) - room)
	return len(data), nil
}

func (c *capture) collect() {
	defer close(c.done)
	defer c.reader.Close()
	// Most commands print little, and the wrapper keeps the file from allocating a larger buffer.
	_, err := io.CopyBuffer(c, struct{ io.Reader }{c.reader}, make([]byte, 4096))
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	// On a busy machine the grace can pass with the command's last words still in the pipe.
	_ = c.reader.SetReadDeadline(time.Time{})
	pipe := int(c.reader.Fd())
	_ = unix.SetNonblock(pipe, false) // as cat expects
	if waiting, err := unix.IoctlGetInt(pipe, unix.TIOCINQ); err == nil {
		_, _ = io.CopyN(c, c.reader, int64(waiting))
	}
	drain(c.reader)
}

// drain hands a pipe to a process that reads it for as long as anything writes. A daemon is killed
// when it writes to a closed pipe, and it may well outlive this program.
func drain(pipe *os.File) {
	path, _ := Find("cat")
	cat := &exec.Cmd{Path: path, Args: []string{"cat"}, Dir: "/", Stdin: pipe, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if cat.Start() == nil {
		go func() { _ = cat.Wait() }()
	}
}

// wrapUp starts the grace, once the command has exited. A nil capture has nothing.
func (c *capture) wrapUp() {
	if c != nil {
		c.writer.Close()
		_ = c.reader.SetReadDeadline(time.Now().Add(pipeGrace))
	}
}

// text returns what was written. It follows wrapUp.
func (c *capture) text() string {
	if c == nil {
		return ""
	}
	<-c.done
	if c.cut > 0 {
		fmt.Fprintf(&c.kept, "\n[cut: %d more bytes, past the limit of %d MiB]", c.cut, MaxOutput>>20)
	}
	return c.kept.String()
}
