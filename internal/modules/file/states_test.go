package file

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func served() files {
	return files{"raw": "{{ x }}", "tree/a": "a", "tree/sub/b": "b", "tree/sub/c.skip": "c", "fix.diff": "--- f\n+++ f\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"}
}

func TestStatesConverge(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	for _, c := range []struct {
		function, arguments string
		present             files
		want                string
	}{
		{"managed", `{name: $R/d/f, contents_pillar: key, mode: 600, makedirs: true}`, nil, "d/:700 d/f=secret\n:600"},
		{"managed", `{name: $R/f, source: "salt://raw", template: jinja, defaults: {x: 1}, context: {x: 2}}`, files{"f": "1"}, "f=2:644"},
		{"managed", `{name: $R/f, source: $R/g, mode: keep, check_cmd: grep -q new}`, files{"g": "new"}, "f=new:644 g=new:644"},
		{"managed", `{name: $R/f, source: "salt://none", replace: false, mode: 400}`, files{"f": "mine"}, "f=mine:400"},
		{"serialize", `{name: $R/f, dataset: {z: é, a: [1]}, formatter: json, serializer_opts: [{indent: 0}]}`, nil, "f={\n\"a\": [\n1\n],\n\"z\": \"\\u00e9\"\n}\n:644"},
		{"serialize", `{name: $R/f, dataset_pillar: data, merge_if_exists: true}`, files{"f": "c: 3\n"}, "f=b: 1\nc: 3\n:644"},
		{"directory", `{name: $R/d, backupname: old, mode: 711}`, files{"d": "x"}, "d/:711 old=x:644"},
		{"directory", `{name: $R/d, clean: true, exclude_pat: "E@keep$"}`, files{"d/a/keep": "", "d/a/x": "", "d/b/y": ""}, "d/:755 d/a/:755 d/a/keep=:644"},
		{"directory", `{name: $R/d, file_mode: 600, recurse: [mode], max_depth: 0}`, files{"d/f": "", "d/e/g": ""}, "d/:755 d/e/:755 d/e/g=:644 d/f=:600"},
		{"recurse", `{name: $R/d, source: ["salt://none", "salt://tree/"], exclude_pat: "*.skip", clean: true, file_mode: 640}`,
			files{"d/sub": "in the way", "d/a/x": "", "d/mine.skip": ""}, "d/:755 d/a=a:640 d/mine.skip=:644 d/sub/:755 d/sub/b=b:640"},
		{"recurse", `{name: $R/d, source: "salt://tree", maxdepth: 0, dir_mode: 700}`, nil, "d/:700 d/a=a:644"},
		{"symlink", `{name: $R/l, target: t, force: true}`, files{"l/x": ""}, "l>t"},
		{"absent", `{name: $R/d/}`, files{"d/e/f": ""}, ""},
		{"copy", `{name: $R/n/e, source: $R/d, makedirs: true}`, files{"d/f": "x"}, "d/:755 d/f=x:644 n/:755 n/e/:755 n/e/f=x:644"},
		{"copy", `{name: $R/b, source: $R/a, force: true, mode: 600}`, files{"a": "1", "b": "2"}, "a=1:644 b=1:600"},
		{"rename", `{name: $R/b, source: $R/a, force: true}`, files{"a": "1", "b/c": "2"}, "b=1:644"},
		{"touch", `{name: $R/f, atime: 5, mtime: 6}`, nil, "f=:644"},
		{"mknod", `{name: $R/p, ntype: p}`, nil, "p:600"},
		{"append", `{name: $R/d/f, source: "salt://raw", context: {x: 1}, makedirs: true}`, nil, "d/:755 d/f=1\n:644"},
		{"replace", `{name: $R/f, pattern: '\r$', repl: ''}`, files{"f": "a\r\n"}, "f=a\n:644 f.bak=a\r\n:644"},
		{"patch", `{name: $R/f, source: "salt://fix.diff"}`, files{"f": "one\ntwo\n"}, "f=one\n2\n:644"},
	} {
		t.Run(c.function, func(t *testing.T) {
			if c.function == "patch" {
				testenv.NeedTool(t, "patch")
			}
			s := newScene(t, c.present, served())
			s.converge("file."+c.function, c.arguments)
			if got := s.listing(true); got != c.want {
				t.Errorf("%s\n got %q\nwant %q", c.arguments, got, c.want)
			}
		})
	}
}

func TestAStateThatFailsChangesNothing(t *testing.T) {
	for _, c := range [][3]string{
		{"managed", `{name: $R/d/f, contents_pillar: "no:key"}`, "Pillar no:key does not exist"},
		{"managed", `{name: $R/d/f, contents_pillar: nothing}`, "has no value"},
		{"managed", `{name: $R/d/f, contents_pillar: data}`, "must be text"},
		{"managed", `{name: $R/d/f, contents: "", allow_empty: false}`, "allow_empty"},
		{"managed", `{name: $R/n/f, source: "salt://raw", template: jinja, makedirs: true}`, "not defined"},
		{"managed", `{name: $R/d/f, source: "salt://raw", template: mako}`, "only jinja"},
		{"managed", `{name: $R/d/f, contents: x, check_cmd: "false"}`, "check_cmd"},
		{"managed", `{name: $R/d/f, contents: x, mode: 999}`, "octal"},
		{"managed", `{name: $R/d/f, contents: x, user: no-such-user}`, "not available"},
		{"managed", `{name: $R/d, contents: x}`, "is a directory"},
		{"managed", `{name: relative, contents: x}`, "absolute"},
		{"serialize", `{name: $R/d/f, dataset_pillar: none}`, "does not exist"},
		{"recurse", `{name: $R/d, source: "salt://none", clean: true}`, "does not exist"},
		{"copy", `{name: $R/d, source: $R/d/f, force: true}`, "inside the other"},
		{"copy", `{name: $R/d/e, source: $R/d}`, "inside the other"},
		{"rename", `{name: $R/d, source: $R/d/f, force: true}`, "inside the other"},
		{"replace", `{name: $R/d/f, pattern: one}`, "needs a pattern and a repl"},
		{"line", `{name: $R/d/f, mode: ensure, content: x, after: absent}`, "matches 0"},
		{"comment", `{name: $R/d/f, regex: absent}`, "Pattern not found"},
		{"blockreplace", `{name: $R/d/f, marker_start: one, content: x}`, "unterminated"},
		{"exists", `{name: $R/none}`, "does not exist"},
		{"missing", `{name: $R/d}`, "exists"},
	} {
		s := newScene(t, files{"d/f": "one\n"}, served())
		if _, err := s.apply("file."+c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) || s.listing(false) != "d/ d/f=one\n" {
			t.Errorf("%s %s: %v, leaving %q", c[0], c[1], err, s.listing(false))
		}
	}
}

func TestDiffsAreShownUnlessHiddenBinaryOrHuge(t *testing.T) {
	for _, c := range [][3]string{
		{"new\n", "true", "--- \n+++ \n@@ -1 +1 @@\n-old\n+new\n"}, {"new\n", "false", hiddenDiff},
		{"\x00", "true", "Replace binary file"}, {strings.Repeat("x", maxDiffed+1), "true", largeDiff},
	} {
		s := newScene(t, files{"f": "old\n"}, files{"f": c[0]})
		if got, _ := s.converge("file.managed", `{name: $R/f, source: "salt://f", show_changes: `+c[1]+`}`).Changes.Get("diff"); got != value.String(c[2]) {
			t.Errorf("got %.80q, want %q", got, c[2])
		}
	}
}

func TestADryRunCountsOnEarlierStates(t *testing.T) {
	s := newScene(t, nil, nil)
	s.host.Test = true
	for _, step := range [][2]string{
		{"managed", `{name: $R/none/f, contents: x, user: not-yet}`}, {"replace", `{name: $R/none/f, pattern: x, repl: z}`}, {"copy", `{name: $R/g, source: $R/none/f}`},
	} {
		if outcome, err := s.apply("file."+step[0], step[1]); err != nil || outcome.Changes.Len() == 0 {
			t.Errorf("%s: %+v, %v", step[0], outcome, err)
		}
	}
}

func TestAccumulatedTextReachesTemplatesAndBlocks(t *testing.T) {
	s := newScene(t, files{"f": ""}, nil)
	for _, arguments := range []string{`{name: a, filename: $R/f, text: one}`, `{name: a, filename: $R/f, text: [one, two]}`, `{name: a, filename: $R/g, text: three}`} {
		_, err := s.apply("file.accumulated", arguments)
		s.must(err)
	}
	_, err := s.apply("file.blockreplace", `{name: $R/f, marker_start: <, marker_end: ">", append_if_not_found: true, backup: false}`)
	s.must(err)
	_, err = s.apply("file.managed", `{name: $R/g, contents: "{{ accumulator.a[0] }}", template: jinja}`)
	s.must(err)
	if got := s.listing(false); got != "f=<\none\ntwo\n>\n g=three\n" {
		t.Errorf("got %q", got)
	}
}

func TestAPlantedLinkDoesNotRedirectATree(t *testing.T) {
	testenv.NeedRoot(t)
	s := newScene(t, files{"etc/b": "root's", "home/x": ""}, served())
	s.must(os.Symlink("../etc", s.root+"/home/sub"))
	s.converge("file.directory", `{name: $R/home, user: 54321, mode: 700, recurse: [user, mode]}`)
	outcome, err := s.apply("file.recurse", `{name: $R/home, source: "salt://tree", user: 54321}`)
	if err == nil && !outcome.Failed {
		t.Error("recurse followed the link")
	}
	if info, _ := safefile.Stat(s.root+"/etc/b", false); info.UID != 0 || !strings.HasPrefix(s.listing(false), "etc/ etc/b=root's home/") {
		t.Errorf("%+v in %s", info, s.listing(false))
	}
}

func TestFunctions(t *testing.T) {
	s := newScene(t, files{"d/old.log": "one\n", "d/e/new.txt": "Two\n"}, nil)
	for _, c := range [][2]string{
		{"dirname /a/b/", "/a/b"}, {"dirname /a", "/"}, {"basename /a/b/", ""}, {"join /a b/ c", "/a/b/c"}, {"join a /b", "/b"},
		{"file_exists $R/d", "False"}, {"directory_exists $R/d", "True"},
		{"write $R/f a b", `Wrote 2 lines to "$R/f"`}, {"append $R/f args=k=v", `Wrote 1 lines to "$R/f"`}, {"read $R/f", "a\nb\nk=v\n"},
		{"replace $R/f ^b c dry_run=True show_changes=False", "True"}, {"search $R/f ^B$ flags=[IGNORECASE,MULTILINE]", "True"}, {"contains $R/f c", "False"},
		{"set_mode $R/f 0640", "0640"}, {"get_mode $R/f", "0640"},
		{"get_hash $R/d/old.log md5", "5bbf5a52328e7439ae6e719dfe712200"}, {"check_hash $R/d/old.log md5:5bbf5a52328e7439ae6e719dfe712200", "True"},
		{"symlink f $R/l", "True"}, {"readlink $R/l", "f"}, {"copy $R/l $R/g", "True"}, {"get_mode $R/g", "0640"}, {"remove $R/g", "True"}, {"remove $R/g", "False"},
		{"touch $R/d/old.log mtime=1000", "True"}, {"find $R/d mtime=+1w", "['$R/d/old.log']"},
		{"find $R/d type=f size=-1k grep=^T print=name,size", "[['new.txt', 4]]"}, {"find $R/d maxdepth=1 type=d", "['$R/d', '$R/d/e']"},
		{"find $R/d iname=*.LOG delete=f", "['$R/d/old.log']"}, {"mkdir $R/d/m", "True"}, {"rename $R/f $R/d/f", "True"}, {"readdir $R/d", "['.', '..', 'e', 'f', 'm']"},
	} {
		words := strings.Fields(s.fill(c[0]))
		if got, err := executiontest.Call(t, s.host, "file."+words[0], words[1:]...); err != nil || value.Text(got) != s.fill(c[1]) {
			t.Errorf("%s: got %v, %v; want %q", c[0], got, err, c[1])
		}
	}
}
