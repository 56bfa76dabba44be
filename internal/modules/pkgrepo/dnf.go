package pkgrepo

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

const repoFolder = "/etc/yum.repos.d/"

// dnfOptions are those that a tree may give on every system, and that apt has no use for.
func dnfOptions() []string {
	return strings.Fields(`baseurl mirrorlist metalink gpgcheck repo_gpgcheck gpgkey priority exclude includepkgs failovermethod
		metadata_expire module_hotfixes skip_if_unavailable sslverify sslcacert gpgautoimport autorefresh consolidate`)
}

// section is a repository's part of a .repo file, from its [id] on.
type section struct {
	path               string
	before, own, after []string
}

func (s *section) edit() edit {
	return edit{s.path, joinLines(slices.Concat(s.before, s.own, s.after))}
}

// findSection returns an empty section at the end of the id's own file if no file has one.
func findSection(id string) (*section, error) {
	files, _ := filepath.Glob(repoFolder + "*.repo")
	for _, path := range files {
		lines, err := readLines(path)
		if err != nil {
			return nil, err
		}
		start := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "["+id+"]" })
		if start < 0 {
			continue
		}
		end := start + 1
		for end < len(lines) && !strings.HasPrefix(lines[end], "[") {
			end++
		}
		return &section{path, lines[:start], slices.Clone(lines[start:end]), lines[end:]}, nil
	}
	lines, err := readLines(repoFolder + id + ".repo")
	return &section{path: repoFolder + id + ".repo", before: lines}, err
}

// find returns the lines of an option, which goes on over indented ones, and its words.
func (s *section) find(name string) (start, end int, text string) {
	for start = 1; start < len(s.own); start++ {
		if key, first, ok := strings.Cut(s.own[start], "="); ok && strings.TrimRight(key, " \t") == name {
			for text, end = first, start+1; end < len(s.own) && strings.TrimLeft(s.own[end], " \t") != s.own[end]; end++ {
				text += " " + s.own[end]
			}
			return start, end, strings.Join(strings.Fields(text), " ")
		}
	}
	for start > 1 && strings.TrimSpace(s.own[start-1]) == "" {
		start--
	}
	return start, start, ""
}

// set removes an option if the text is empty.
func (s *section) set(p *plan, name, text string) {
	start, end, old := s.find(name)
	if old == text || truth(old) != "" && truth(old) == truth(text) || name == "enabled" && old == "" && text == "1" {
		return
	}
	if s.own = slices.Delete(s.own, start, end); text != "" {
		s.own = slices.Insert(s.own, start, name+"="+text)
	}
	if strings.Contains(name, "password") {
		old, text = "XXX-REDACTED-XXX", "XXX-REDACTED-XXX"
	}
	p.note(name, old, text)
}

// truth gives 1 or 0 for each of dnf's spellings of them, and otherwise nothing.
func truth(text string) string {
	switch strings.ToLower(text) {
	case "1", "true", "yes", "on":
		return "1"
	case "0", "false", "no", "off":
		return "0"
	}
	return ""
}

// optionText puts a value or a list on one line, so that it cannot start another option.
func optionText(entry value.Entry) string {
	var words []string
	for _, item := range entry.Items() {
		text, _ := item.Text()
		words = append(words, strings.Fields(text)...)
	}
	text := strings.Join(words, " ")
	if _, ok := entry.Value.(value.Bool); ok {
		return truth(text)
	}
	return text
}

func (r repository) planDNF(p *plan) error {
	if r.Name == "" || strings.ContainsAny(r.Name, "/[] \t\r\n") {
		return fmt.Errorf("%q cannot be the id of a dnf repository; put a description under humanname", r.Name)
	}
	s, err := findSection(r.Name)
	if err != nil {
		return err
	}
	isNew := s.own == nil
	if isNew {
		s.own = []string{"[" + r.Name + "]"}
	}
	_, _, title := s.find("name")
	s.set(p, "name", cmp.Or(strings.Join(strings.Fields(r.HumanName), " "), title, r.Name))
	s.set(p, "enabled", truth(fmt.Sprint(r.enabled())))
	if err := r.setOptions(p, s); err != nil {
		return err
	}
	for _, comment := range r.Comments {
		if line := "# " + strings.Join(strings.Fields(strings.TrimLeft(comment, "#")), " "); !slices.Contains(s.own, line) {
			s.own = append(s.own, line)
			p.changes.Set("comments", value.Strings(r.Comments))
		}
	}
	if isNew {
		p.changes = value.NewMap()
		p.changes.Set("repo", value.String(r.Name))
	}
	p.edits = append(p.edits, s.edit())
	return nil
}

func (r repository) setOptions(p *plan, s *section) error {
	if _, err := value.CheckNames(r.Kwargs, append(value.Names(r), dnfOptions()...), true); err != nil {
		return err
	}
	addresses := []string{"baseurl", "mirrorlist", "metalink"}
	given := slices.DeleteFunc(slices.Clone(addresses), func(name string) bool {
		entry, ok := r.Kwargs.Entry(name)
		return !ok || optionText(entry) == ""
	})
	if len(given) > 1 {
		return errors.New("use only one of baseurl, mirrorlist and metalink")
	}
	for _, option := range r.Kwargs.View() {
		if slug(option.KeyText()) != option.KeyText() {
			return value.Errorf(option.Pos, "%q is not an option of dnf", option.KeyText())
		}
		s.set(p, option.KeyText(), optionText(option))
	}
	located := false
	for _, name := range addresses {
		if len(given) == 1 && name != given[0] {
			s.set(p, name, "")
		}
		_, _, text := s.find(name)
		located = located || text != ""
	}
	if !located {
		return errors.New("a new repository needs baseurl, mirrorlist or metalink")
	}
	return nil
}

func (u unwanted) planDNF(p *plan) error {
	s, err := findSection(u.Name)
	if err == nil && s.own != nil {
		s.own = nil
		p.edits = append(p.edits, s.edit())
	}
	return err
}
