package packaging

import (
	"path/filepath"
	"testing"

	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
)

const (
	installAll = `sh "$REPOSITORY/packaging/install.sh" "$BIN" natron natron-master natron-minion`
	uninstall  = `make -s -C "$REPOSITORY" uninstall PREFIX="$PREFIX"`
)

// withManual returns a shell that has the built programs in $BIN and on its PATH, and their manual in $MANUAL.
func withManual(t *testing.T, env ...string) shell {
	dir, bin := t.TempDir(), filepath.Dir(testbin.Master(t))
	sh := shellIn(dir, append(env, "BIN="+bin, "MANUAL="+dir+"/manual", "DESTDIR="+dir+"/root", "HOME_OF_SHELLS="+dir)...)
	sh.run(t, `go run -C "$REPOSITORY" ./packaging/manual "$BIN" "$MANUAL"`)
	return func(script string) (string, error) { return sh(`PATH=$BIN:$PATH; ` + script) }
}

func TestAnInstallFollowsItsPrefixAndAnUninstallLeavesOnlyOthersFiles(t *testing.T) {
	t.Parallel()
	sh := withManual(t, "PREFIX=/opt/R&D 100%")
	sh.run(t, `mkdir -p "root$PREFIX/bin"; echo other >"root$PREFIX/bin/other"; umask 077; `+installAll)
	sh.want(t, `cd "root$PREFIX"; find . ! -perm -o=r; bin/natron-minion --version | cut -d' ' -f1`, "natron-minion")
	sh.wantText(t, `cat "root$PREFIX"/lib/systemd/system/*`, `ExecStart="/opt/R&D 100%%/bin/natron-master" worker`)
	sh.want(t, uninstall+`; find root -type f`, "root/opt/R&D 100%/bin/other")
	sh.wantFailure(t, "PREFIX='~/.local' "+installAll, "must be an absolute path")

	for _, folder := range []string{`root/etc/natron`, `"root$HOME/.config/natron"`} {
		sh.run(t, installAll+`; mkdir -p `+folder+`; echo "{\"binary\":\"$PREFIX/bin/natron-minion\"}" >`+folder+`/minion.installed`)
		sh.wantText(t, uninstall+`; ls "root$PREFIX/bin/natron-minion"; rm -r `+folder, "this host's minion")
	}
}

func TestTheManualHasEveryFlagAndEachShellCompletes(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"mandoc", "bash", "zsh", "fish"} {
		testenv.NeedTool(t, tool)
	}
	sh := withManual(t)
	sh.want(t, `mandoc -T lint -W warning manual/*/man/man1/* | grep -v 'missing date' || true`, "")
	sh.want(t, `for page in manual/*/man/man1/*; do
		command=$(basename $page .1 | sed 's/-/ /g; s/natron m\(aster\|inion\)/natron-m\1/')
		mandoc -T ascii -O width=1000 $page | sed 's/.\x08//g' >page
		for word in $($command --help 2>&1 | grep -Eo -- '^ +(-[a-zA-Z], )?--?[a-z-]+'); do
			sed -n '/^OPTIONS/,$p' page | grep -qFw -- "$word" || echo "$page lacks $word"
		done
	done`, "")
	sh.wantText(t, "ls manual/*/man/man1", "natron.1", "natron-access-issue.1", "natron-master.1", "natron-minion-join.1")
	sh.wantText(t, `mandoc -T ascii manual/natron/man/man1/natron-exec.1`, "natron exec '*' test.ping")

	for line, want := range map[string]string{
		"natron-master bac": "backup", "natron-master restore --secr": "--secrets-only", "natron-minion join --tok": "--token-file",
		"natron-minion uninstall -ho": "-home", "salt-call --pillar-r": "--pillar-root", "salt-cloud --list-im": "--list-images",
	} {
		for name, complete := range map[string]string{"bash": completeInBash, "zsh": completeInZsh, "fish": completeInFish} {
			t.Run(name, func(t *testing.T) { sh.wantText(t, "export line='"+line+"' HOME=$HOME_OF_SHELLS; "+complete, want) })
		}
	}
	sh.wantText(t, "export line='natron clo' HOME=$HOME_OF_SHELLS; "+completeInFish, "cloud")
}

// Each of these prints what a shell makes of $line.
const (
	completeInBash = `bash -c 'COMP_WORDS=($line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); . manual/$COMP_WORDS/bash-completion/completions/$COMP_WORDS
		$(complete -p $COMP_WORDS | sed "s/.*-F //"); echo "${COMPREPLY[@]}"'`
	completeInFish = `fish --no-config -c 'set fish_complete_path manual/*/fish/vendor_completions.d
		source manual/(string split " " $line)[1]/fish/vendor_completions.d/*; complete -C $line'`
	// zsh completes only on a terminal. The line is completed, and then echoed.
	completeInZsh = `timeout 60 zsh -fc 'zmodload zsh/zpty; TERM=dumb zpty shell zsh -f
		zpty -w shell "bindkey -e; fpath=(\$MANUAL/*/zsh/site-functions \$fpath); autoload compinit; compinit -u; echo REA\"\"DY"
		zpty -r shell said "*READY*"; zpty -w shell "$line$(printf "\t\001echo \005") DO\"\"NE"
		zpty -r shell said "*DONE*"; echo $said; zpty -d shell'`
)
