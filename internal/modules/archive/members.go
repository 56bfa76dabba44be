package archive

import (
	"archive/tar"
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	// nats.go brings this package's compressor already, and archive/zip would add a second.
	"github.com/klauspost/compress/zip"

	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/safefile"
)

// The kinds of member.
const (
	regular  = 'f'
	folder   = 'd'
	symlink  = 'l'
	hardLink = 'h'
)

const maxLinkText = 4096

type member struct {
	name, link string
	kind       byte
	// attributes is what the archive says. Its owner counts only for root, as with tar.
	attributes safefile.Attributes
	modified   time.Time
	content    io.Reader
}

// options is what Natron itself understands of tar's and unzip's options.
type options struct {
	strip    int
	ownOwner bool
	// forTar holds the rest, which only the host's tar can follow.
	forTar []string
}

func parseOptions(text string) (o options, err error) {
	words := strings.Fields(text)
	for i := 0; i < len(words); i++ {
		name, argument, joined := strings.Cut(words[i], "=")
		switch letters := strings.TrimPrefix(name, "-"); {
		case name == "--strip-components" || name == "--strip":
			if !joined && i+1 < len(words) {
				i++
				argument = words[i]
			}
			if o.strip, err = strconv.Atoi(argument); err != nil || o.strip < 0 {
				return o, errors.New("--strip-components needs a number")
			}
		case name == "--no-same-owner":
			o.ownOwner = true
		case strings.Trim(letters, "xvfzjJaqop") == "" && (i == 0 || name != letters), name == "--gzip", name == "--bzip2", name == "--xz":
		case strings.HasPrefix(name, "--abs") || strings.HasPrefix(name, "--dir") || !strings.HasPrefix(name, "--") && strings.ContainsAny(letters, "PC") && name != letters:
			return o, fmt.Errorf("the option %s would let the archive leave its folder", name)
		default:
			o.forTar = append(o.forTar, strings.NewReplacer(`"`, "", "'", "").Replace(words[i]))
		}
	}
	return o, nil
}

// reader reads one archive, which may be done more than once.
type reader struct {
	options
	path, scratch string
	// unpacked is where the host's tar has put the archive, if it had to.
	unpacked string
}

func (r *reader) close() {
	if r.unpacked != "" {
		_ = safefile.Remove(r.unpacked)
	}
}

// each visits the members under their final names, all of which lie inside the target.
func (r *reader) each(ctx context.Context, visit func(member) error) error {
	return r.raw(ctx, func(m member) (err error) {
		if m.name, err = r.place(m.name); err == nil && m.kind == hardLink {
			m.link, err = r.place(m.link)
		}
		if err != nil || m.name == "" {
			return err
		}
		return errors.Join(ctx.Err(), visit(m))
	})
}

// place returns "" for a name that stripping leaves nothing of.
func (r *reader) place(name string) (string, error) {
	parts := strings.FieldsFunc(name, func(c rune) bool { return c == '/' })
	if path.IsAbs(name) || slices.Contains(parts, "..") {
		return "", fmt.Errorf("the archive's member %q would land outside the target", name)
	}
	if name = path.Join(parts[min(r.strip, len(parts)):]...); name == "." {
		return "", nil
	}
	return name, nil
}

func (r *reader) raw(ctx context.Context, visit func(member) error) error {
	file, err := os.Open(r.path)
	if err != nil {
		return err
	}
	defer file.Close()
	stream := bufio.NewReaderSize(file, 64<<10)
	const tarMagicAt = 257
	start, _ := stream.Peek(tarMagicAt + len("ustar"))
	switch head := string(start); {
	case strings.HasPrefix(head, "PK\x03\x04") || strings.HasPrefix(head, "PK\x05\x06"):
		if len(r.forTar) > 0 {
			return fmt.Errorf("the option %s is not supported for zip archives", r.forTar[0])
		}
		return readZip(r.path, visit)
	case len(r.forTar) > 0:
	case strings.HasSuffix(head, "ustar"):
		return readTar(stream, visit)
	case strings.HasPrefix(head, "BZh"):
		return readTar(bzip2.NewReader(stream), visit)
	case strings.HasPrefix(head, "\x1f\x8b"):
		unpacked, err := gzip.NewReader(stream)
		if err != nil {
			return err
		}
		return readTar(unpacked, visit)
	}
	return r.readThroughTar(ctx, visit)
}

func readTar(stream io.Reader, visit func(member) error) error {
	archive, owners := tar.NewReader(stream), map[[2]string]safefile.Attributes{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// The compressor's checksum comes last. Padding after it is no damage.
			if _, err = io.Copy(io.Discard, stream); errors.Is(err, gzip.ErrHeader) {
				return nil
			}
			return err
		} else if err != nil {
			return fmt.Errorf("read the archive: %w", err)
		}
		m := member{name: header.Name, link: header.Linkname, modified: header.ModTime, content: archive}
		switch header.Typeflag {
		case tar.TypeXGlobalHeader:
			continue
		case tar.TypeLink:
			m.kind = hardLink
		default:
			if m.kind, err = kindOf(header.Name, header.FileInfo().Mode()); err != nil {
				return err
			}
		}
		names := [2]string{header.Uname, header.Gname}
		if _, known := owners[names]; !known {
			owners[names], _ = safefile.Owner(header.Uname, header.Gname)
		}
		m.attributes = owners[names].Or(safefile.Attributes{UID: new(uint32(header.Uid)), GID: new(uint32(header.Gid)), Mode: new(safefile.Mode(header.Mode & 0o7777))})
		if err := visit(m); err != nil {
			return err
		}
	}
}

func kindOf(name string, mode fs.FileMode) (byte, error) {
	switch mode.Type() {
	case 0:
		return regular, nil
	case fs.ModeDir:
		return folder, nil
	case fs.ModeSymlink:
		return symlink, nil
	}
	return 0, fmt.Errorf("the archive's member %q is a device or a pipe, which Natron does not extract", name)
}

func readZip(name string, visit func(member) error) error {
	archive, err := zip.OpenReader(name)
	if err != nil {
		return fmt.Errorf("read the archive: %w", err)
	}
	defer archive.Close()
	for _, file := range archive.File {
		if err := readZipped(file, visit); err != nil {
			return err
		}
	}
	return nil
}

func readZipped(file *zip.File, visit func(member) error) (err error) {
	const encrypted, madeOnUnix = 1, 3
	if file.Flags&encrypted != 0 {
		return errors.New("the archive needs a password, which Natron does not support")
	}
	m := member{name: file.Name, modified: file.Modified}
	if m.kind, err = kindOf(file.Name, file.Mode()); err != nil {
		return err
	}
	if file.CreatorVersion>>8 == madeOnUnix && file.Mode().Perm() != 0 {
		m.attributes.Mode = new(safefile.Mode(file.Mode().Perm()))
	}
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if m.content = content; m.kind == symlink {
		text, err := io.ReadAll(io.LimitReader(content, maxLinkText))
		if m.link = string(text); err != nil {
			return err
		}
	}
	return visit(m)
}

// readThroughTar has the host's tar unpack into a private folder, and reads that as the archive.
func (r *reader) readThroughTar(ctx context.Context, visit func(member) error) (err error) {
	if r.unpacked == "" {
		if err := os.MkdirAll(r.scratch, 0o700); err != nil {
			return err
		}
		if r.unpacked, err = os.MkdirTemp(r.scratch, "unpacking-"); err != nil {
			return err
		}
		// One level down, since the archive may set the mode of its top.
		if err := os.Mkdir(filepath.Join(r.unpacked, "top"), 0o700); err != nil {
			return err
		}
		if _, err := (process.Command{Argv: append([]string{"tar", "-x", "-f", r.path}, r.forTar...), Dir: filepath.Join(r.unpacked, "top")}).Output(ctx); err != nil {
			return err
		}
	}
	firstNames := map[uint64]string{}
	return safefile.Walk(filepath.Join(r.unpacked, "top"), func(relative string, place *safefile.Place, info safefile.Info) error {
		details, err := os.Lstat(place.Path)
		if err != nil {
			return err
		}
		m := member{name: relative, link: info.Target, attributes: info.Attributes(), modified: details.ModTime()}
		if m.kind, err = kindOf(relative, details.Mode()); err != nil {
			return err
		} else if m.kind != regular {
			return visit(m)
		}
		inode := details.Sys().(*syscall.Stat_t).Ino
		if m.link = firstNames[inode]; m.link != "" {
			m.kind = hardLink
			return visit(m)
		}
		firstNames[inode] = relative
		content, err := place.Open()
		if err != nil {
			return err
		}
		defer content.Close()
		m.content = content
		return visit(m)
	})
}
