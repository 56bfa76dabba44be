//go:build guards

package chaos

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
)

// guardRounds is how many rounds a missing guard may get through unnoticed.
const guardRounds = 12

// guard is a piece of the product, with what takes its place and the invariant that must then break.
type guard struct {
	name, file, with, without string
	breaks                    Invariant
	// clustered guards matter only when there are several masters or workers.
	clustered bool
}

func guards() []guard {
	return []guard{
		{
			name: "the record's fence", file: "cloud/records.go", breaks: OneEnd, clustered: true,
			with: "streams.Expecting(record.revision)", without: "nats.Header{}",
		},
		{
			name: "the minion's ledger", file: "internal/minion/ledger.go", breaks: JobsOnce,
			with: "jids, l.whole = strings.Fields(lines),", without: "_, l.whole = lines,",
		},
		{
			name: "the once key", file: "bus/streams/journal_once.go", breaks: JobsOnce,
			with: "sha256.Sum256([]byte(key))", without: "sha256.Sum256([]byte(key + time.Now().String()))",
		},
		{
			name: "the reactor's once key", file: "internal/reactor/calls.go", breaks: ReactionsOnce, clustered: true,
			with: "e.stream, e.sequence,", without: "e.stream, time.Now().UnixNano(),",
		},
		{
			name: "the search for an earlier request's server", file: "cloud/request.go", breaks: CloudOnRecord,
			with: `if role == "" ||`, without: `if role != "none" ||`,
		},
		{
			name: "the destroy's revocation", file: "cloud/destroy.go", breaks: KeysOfLiving,
			with: "return o.Fleet.Revoke(ctx, key)", without: "return nil",
		},
		{
			name: "the subscriber's cursor", file: "bus/streams/feed.go", breaks: AllHeard,
			with: `if query.Cursor != "" {`, without: `if query.Cursor != "" && !query.Match("salt/cloud/any") || query.LifecycleOnly && query.Cursor != "" {`,
		},
		{
			name: "the write before the acknowledgement", file: "bus/streams/bucket.go", breaks: NothingLost,
			with: "return Write(ctx, b.tail.js, []*nats.Msg{message})",
			without: `if strings.Contains(key, ".") || over == 0 || value == nil { return Write(ctx, b.tail.js, []*nats.Msg{message}) }
				return over + 1, nil`,
		},
	}
}

// overlay replaces files of the repository, for one build.
type overlay struct{ Replace map[string]string }

func (o overlay) put(t *testing.T, file string, content []byte) {
	copied := filepath.Join(t.TempDir(), filepath.Base(file))
	testenv.Must(0, os.WriteFile(copied, content, 0o600))
	o.Replace[testenv.Must(filepath.Abs(filepath.Join("..", file)))] = copied
}

func (o overlay) build(t *testing.T, program string) string {
	built := filepath.Join(t.TempDir(), "program")
	testenv.Must(0, os.WriteFile(built+".json", testenv.Must(json.Marshal(o)), 0o600))
	if output, err := exec.Command("go", "build", "-overlay", built+".json", "-ldflags", "-s -w", "-o", built, "../cmd/"+program).CombinedOutput(); err != nil {
		t.Fatalf("building the %s: %v\n%s", program, err, output)
	}
	return built
}

// masterWithout builds a master, and the minion that it carries, from a patched copy of one file.
func masterWithout(t *testing.T, g guard) string {
	source := string(testenv.Must(os.ReadFile(filepath.Join("..", g.file))))
	if count := strings.Count(source, g.with); count != 1 {
		t.Fatalf("%s has %q %d times: say where the guard is now", g.file, g.with, count)
	}
	patched := overlay{map[string]string{}}
	patched.put(t, g.file, []byte(strings.Replace(source, g.with, g.without, 1)))
	if strings.HasPrefix(g.file, "internal/minion/") {
		binary, packed := testenv.Must(os.ReadFile(patched.build(t, "minion"))), &bytes.Buffer{}
		packer := gzip.NewWriter(packed)
		_, err := packer.Write(binary)
		testenv.Must(0, errors.Join(err, packer.Close()))
		const embedded = "arch/embedded/minions/natron-minion-linux-amd64"
		patched.put(t, embedded+".gz", packed.Bytes())
		patched.put(t, embedded+".sha256", fmt.Appendf(nil, "%x\n", sha256.Sum256(binary)))
	}
	return patched.build(t, "master")
}

func TestCheckerFailsWhenAGuardIsTakenOut(t *testing.T) {
	stage, first := newStage(t), number(t, "CHAOS_SEED", "1")
	for _, g := range guards() {
		t.Run(g.name, func(t *testing.T) {
			t.Parallel()
			weakened, caught := stage.With(masterWithout(t, g)), false
			for seed, played := first, 0; !caught; seed++ {
				if g.clustered != strings.HasPrefix(Setting(seed), "clustered") {
					continue
				}
				if played++; played > guardRounds {
					t.Fatalf("%d rounds did not break: %s", guardRounds, g.breaks)
				}
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					var result Result
					t.Cleanup(func() { os.RemoveAll(result.Dir) })
					result = weakened.Run(t, seed)
					if i := slices.IndexFunc(result.Violations, func(v Violation) bool { return v.Invariant == g.breaks }); i >= 0 {
						caught = true
						t.Logf("caught: %v", result.Violations[i])
					} else {
						t.Logf("not caught; other violations: %v", result.Violations)
					}
				})
			}
		})
	}
}
