package pkgrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

const (
	sourcesList   = "/etc/apt/sources.list"
	sourcesFolder = "/etc/apt/sources.list.d/"
)

type aptSettings struct {
	File          string   `salt:"file"`
	CleanFile     bool     `salt:"clean_file"`
	PPA           string   `salt:"ppa"`
	Suite         string   `salt:"dist"`
	Components    []string `salt:"comps"`
	Architectures []string `salt:"architectures"`
	SignedBy      string   `salt:"signedby"`
}

// ppa is an archive on Launchpad.
type ppa struct{ owner, name string }

// aptLineOf reads a state's name, unless that or the ppa argument names a PPA.
func aptLineOf(host *execution.Host, name, ppaName string) (aptLine, ppa, error) {
	if ppaName == "" && !strings.HasPrefix(name, "ppa:") {
		line, ok := parseAptLine(name)
		if !ok || strings.Contains(strings.TrimSpace(name), "\n") {
			return line, ppa{}, errors.New("name must be one line of the form 'deb [OPTIONS] URL SUITE COMPONENTS', or ppa must be set")
		}
		return line, ppa{}, nil
	}
	owner, archive, _ := strings.Cut(strings.TrimPrefix(cmp.Or(ppaName, name), "ppa:"), "/")
	found := ppa{owner, cmp.Or(archive, "ppa")}
	if owner == "" || slug(owner+found.name) != owner+found.name {
		return aptLine{}, ppa{}, errors.New("ppa must be of the form OWNER/NAME")
	}
	codename, _ := host.Grains().Entry("oscodename")
	suite, ok := codename.Text()
	if !ok {
		return aptLine{}, ppa{}, errors.New("a PPA needs the grain oscodename")
	}
	uri := fmt.Sprintf("https://ppa.launchpadcontent.net/%s/%s/ubuntu", found.owner, found.name)
	return aptLine{kind: "deb", uri: uri, suite: suite, components: []string{"main"}}, found, nil
}

// slug makes text fit for a file name that apt reads.
func slug(text string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, text)
}

func commaList(items []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(items, " "), ",", " "))
}

func (r repository) planApt(ctx context.Context, host *execution.Host, p *plan) error {
	wanted, archive, err := aptLineOf(host, r.Name, r.PPA)
	if err != nil {
		return err
	}
	wanted.disabled = wanted.disabled || !r.enabled()
	wanted.suite = cmp.Or(r.Suite, wanted.suite)
	wanted.comment = cmp.Or(strings.Join(strings.Fields(strings.Join(r.Comments, " ")), " "), wanted.comment)
	if r.Components != nil {
		wanted.components = commaList(r.Components)
	}
	wanted.setOption("arch", strings.Join(commaList(r.Architectures), ","))
	wanted.setOption("signed-by", r.SignedBy)
	if archive != (ppa{}) {
		r.File = cmp.Or(r.File, sourcesFolder+slug(archive.owner+"-ubuntu-"+archive.name+"-"+wanted.suite)+".list")
	}
	if r.CleanFile && r.File == "" {
		return errors.New("clean_file needs file")
	}
	if r.File != "" && (!filepath.IsAbs(r.File) || filepath.Ext(r.File) != ".list") {
		return fmt.Errorf("file must be an absolute path that ends in .list, or apt will not read it; it is %s", r.File)
	}
	// The key goes first, so that the source is never there without it.
	if err := r.planKey(ctx, host, p, wanted, archive); err != nil {
		return err
	}
	return r.planLine(p, wanted)
}

func sourceFiles() []string {
	files, _ := filepath.Glob(sourcesFolder + "*.list")
	return append(files, sourcesList)
}

// place is a line in a file.
type place struct {
	path  string
	lines []string
	index int
	line  aptLine
}

// findLine prefers a line that is as wanted, then an enabled one, then an earlier file.
func findLine(files []string, wanted aptLine) (best *place, err error) {
	for _, path := range files {
		lines, err := readLines(path)
		if err != nil {
			return nil, err
		}
		for i, text := range lines {
			line, ok := parseAptLine(text)
			if ok && line.overlaps(wanted) && (best == nil || best.line.disabled && !line.disabled || !best.line.fulfils(wanted) && line.fulfils(wanted) && !line.disabled) {
				best = &place{path, lines, i, line}
			}
		}
	}
	return best, nil
}

func (r repository) planLine(p *plan, wanted aptLine) error {
	home := cmp.Or(r.File, sourcesList)
	found, err := findLine(append([]string{home}, sourceFiles()...), wanted)
	switch {
	case err != nil || found != nil && found.line.fulfils(wanted):
		return err
	case found != nil && (found.path == home || !found.line.disabled):
		p.note("line", found.line.String(), wanted.String())
		found.lines[found.index] = wanted.String()
	default:
		p.changes.Set("repo", value.String(r.Name))
		found = &place{path: home}
		if found.lines, err = readLines(home); err != nil {
			return err
		}
		found.lines = append(found.lines, wanted.String())
	}
	if r.CleanFile && found.path == home {
		found.lines = []string{wanted.String()}
	}
	p.edits = append(p.edits, edit{found.path, joinLines(found.lines)})
	return nil
}

func (u unwanted) planApt(host *execution.Host, p *plan) error {
	gone, archive, err := aptLineOf(host, u.Name, u.PPA)
	if err != nil {
		return err
	}
	for _, path := range sourceFiles() {
		lines, err := readLines(path)
		if err != nil {
			return err
		}
		if kept := without(lines, gone, archive); !slices.Equal(kept, lines) {
			p.edits = append(p.edits, edit{path, joinLines(kept)})
		}
	}
	if _, err := os.Stat(trustedKeyring(gone)); err == nil && (u.PPAKey || len(u.KeyID) > 0) {
		p.edits = append(p.edits, edit{path: trustedKeyring(gone)})
	}
	return nil
}

// without takes a repository's components out of lines, and drops the lines that have none left.
func without(lines []string, gone aptLine, archive ppa) []string {
	var kept []string
	for _, text := range lines {
		line, ok := parseAptLine(text)
		// Older tools wrote a PPA under another host name, and added its deb-src.
		if ok && archive != (ppa{}) && strings.Contains(line.uri, "//ppa.launchpad") && strings.Contains(line.uri, "/"+archive.owner+"/"+archive.name+"/") {
			continue
		}
		if !ok || !line.overlaps(gone) {
			kept = append(kept, text)
			continue
		}
		line.components = slices.DeleteFunc(line.components, func(c string) bool { return slices.Contains(gone.components, c) })
		if len(line.components) > 0 && len(gone.components) > 0 {
			kept = append(kept, line.String())
		}
	}
	return kept
}
