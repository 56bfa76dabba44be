package packaging

import (
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
)

// smallRepository has the real Makefile and package version, in a module whose one program prints its version.
const smallRepository = `
mkdir source; cd source
(cd "$REPOSITORY" && tar -c Makefile .gitattributes arch/compiled/minion.flags packaging/version.sh internal/version/version.go internal/version/archived.txt) | tar -x
printf 'module github.com/natron-fleet/natron\ngo 1.26\n' >go.mod
echo 'package main; import "github.com/natron-fleet/natron/internal/version"; func main() { println(version.String()) }' >main.go
printf 'probe:\n\t@$(BUILD) -o ../probe . && ../probe\n' >../probe.mk
git init -q; git add .; git commit -qm first
`

func TestTheVersionIsTrueHoweverAProgramIsBuilt(t *testing.T) {
	t.Parallel()
	testenv.NeedTool(t, "git")
	sh := shellIn(t.TempDir(), "GOFLAGS=-buildvcs=auto -trimpath", "CGO_ENABLED=0", "GOPROXY=off", "GOMODCACHE="+t.TempDir())
	sh.run(t, smallRepository)
	const withMake, withGo = "; make -s -f Makefile -f ../probe.mk probe", "; go build -o ../probe . && ../probe"
	head := func() string { return sh.run(t, "git -C source rev-parse --short HEAD") }

	sh.want(t, "cd source"+withMake, head())
	sh.wantText(t, "cd source"+withGo, "v0.0.0-", head())
	sh.want(t, "cd source; git commit -q --allow-empty -m release; git tag v1.2.0"+withMake+withGo, "v1.2.0\nv1.2.0")
	sh.want(t, "cd source"+withMake+" VERSION=v9.9.9", "v9.9.9")
	sh.want(t, "cd source; echo 'package main' >new.go"+withMake+withGo, "v1.2.0-dirty\nv1.2.0+dirty")

	// These two are unpacked inside a repository that has nothing to do with them.
	sh.run(t, "git init -q; git commit -q --allow-empty -m other; git tag v7.0.0; mkdir archive copy")
	sh.want(t, "git -C source archive HEAD | tar -xC archive; cd archive"+withMake+withGo, "v1.2.0+archive\nv1.2.0+archive")
	sh.want(t, "cp -R source/* copy; cd copy"+withMake+withGo, "unknown\nunknown")

	sh.run(t, "cd source; git add .; git commit -qm second; git tag not-a-version")
	sh.want(t, "cd source"+withMake, "v1.2.0-1-g"+head())
}

func TestPackageManagersPutVersionsInOrder(t *testing.T) {
	t.Parallel()
	testenv.NeedTool(t, "dpkg")
	testenv.NeedTool(t, "rpm")
	sh, earlier := shellIn(t.TempDir()), "0~"
	for _, version := range []string{
		"10 ffe1234", "20 1234567", "20 1234567-dirty", "30 unknown", "0 v0.1.0", "0 v1.2.0-rc.1", "0 v1.2.0-rc.1-2-gabc1234", "0 v1.2.0-rc.2",
		"0 v1.2.0", "0 v1.2.0-dirty", "0 v1.2.0-9-gfff1234", "0 v1.2.0-9-gfff1234-dirty", "0 v1.2.0-10-gaaa1234", "0 v1.10.0",
	} {
		time, name, _ := strings.Cut(version, " ")
		spelt := sh.run(t, "SOURCE_DATE_EPOCH="+time+` sh "$REPOSITORY/packaging/package-version.sh" `+name)
		sh.want(t, "dpkg --validate-version "+spelt+"; dpkg --compare-versions "+earlier+" lt "+spelt, "")
		sh.want(t, `rpm --eval '%{lua:print(rpm.vercmp("`+earlier+`", "`+spelt+`"))}'`, "-1")
		earlier = spelt
	}
}
