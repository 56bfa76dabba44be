package deploy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// fileScript checks the size because to cat, a broken connection looks like the end of the file.
const fileScript = `path=%s dir=%s
file=$dir/.$0
[ ! -d "$path" ] || { echo "$path is a folder"; exit 1; }
trap '[ ! -e "$file" ] || rm -f "$file"' EXIT
trap 'exit 1' HUP PIPE TERM
mkdir -p "$dir" && umask 077 && cat >"$file" && [ $(wc -c <"$file") -eq %d ] && chmod %o "$file" && mv -f "$file" "$path"
`

// Upload stores a file, as root when the host is Privileged, and makes the folders above it. The file
// appears whole or not at all. A relative path starts in the login user's home, and so does ~/.
// Content that cannot seek is read into memory first.
func (h *Host) Upload(ctx context.Context, content io.Reader, remotePath string, mode fs.FileMode) error {
	if remotePath == "" || strings.HasSuffix(remotePath, "/") || strings.Contains(remotePath, "\x00") {
		return fmt.Errorf("%q is not the path of a file; give the file's full name on the host", remotePath)
	}
	if !path.IsAbs(remotePath) {
		remotePath = path.Join(h.home, strings.TrimPrefix(remotePath, "~/"))
	}
	content, size, err := measure(content)
	if err != nil {
		return err
	}
	script := fmt.Sprintf(fileScript, shellescape.Quote(remotePath), shellescape.Quote(path.Dir(remotePath)), size, uint32(mode.Perm()))
	outcome, err := h.run(ctx, job{what: "writing " + remotePath, script: script, input: content, transfer: true, limit: installLimit})
	if err == nil && outcome.status != 0 {
		err = h.commandFailure(remotePath+" cannot be written", outcome, "check the path, the free space, and whether it takes sudo")
	}
	return err
}

func measure(content io.Reader) (io.Reader, int64, error) {
	if seeker, ok := content.(io.Seeker); ok {
		if start, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			end, endErr := seeker.Seek(0, io.SeekEnd)
			_, err := seeker.Seek(start, io.SeekStart)
			return io.LimitReader(content, end-start), end - start, errors.Join(endErr, err)
		}
	}
	data, err := io.ReadAll(content)
	return bytes.NewReader(data), int64(len(data)), err
}
