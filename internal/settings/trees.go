package settings

import (
	"cmp"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/value"
)

// Trees says where states and pillar come from, on a master or on a minion that works alone.
type Trees struct {
	// FileRoots and PillarRoots hold each environment's folders as absolute paths, in the order in
	// which they are searched. The order of the environments themselves is that of Options.
	FileRoots, PillarRoots map[string][]string
	// Nodegroups holds named targets. It may be nil.
	Nodegroups *value.Map `salt:"nodegroups"`
	// SaltEnv and PillarEnv are empty unless runs are confined to one environment.
	SaltEnv   string `salt:"environment,saltenv"`
	PillarEnv string `salt:"pillarenv"`
}

// DecodeTrees reads the trees from the settings of the folder dir. With the first mistake it also
// returns the roots that are sound.
func DecodeTrees(dir string, settings *value.Map) (trees Trees, err error) {
	var filesErr, pillarErr error
	err = value.Decode(settings, &trees)
	trees.FileRoots, filesErr = decodeRoots(dir, settings, "file_roots", "/srv/salt", "/srv/spm/salt")
	trees.PillarRoots, pillarErr = decodeRoots(dir, settings, "pillar_roots", "/srv/pillar", "/srv/spm/pillar")
	return trees, cmp.Or(err, filesErr, pillarErr)
}

func decodeRoots(dir string, settings *value.Map, name string, defaults ...string) (roots map[string][]string, first error) {
	setting, ok := settings.Entry(name)
	if !ok || setting.Value == (value.None{}) {
		return map[string][]string{"base": defaults}, nil
	}
	environments, ok := setting.Value.(*value.Map)
	if !ok {
		return map[string][]string{"base": defaults[:1]}, value.Errorf(setting.Pos, "%s must give each environment its folders, as in `base: [%s]`", name, defaults[0])
	}
	roots = map[string][]string{}
	for _, env := range environments.View() {
		folders := []string{}
		for _, item := range env.Items() {
			if text, _ := item.Text(); text == "" {
				first = cmp.Or(first, value.Errorf(item.Pos, "%s: %s must list the paths of folders", name, env.KeyText()))
			} else if found, err := expandRoot(dir, text); err != nil {
				first = cmp.Or(first, value.Errorf(item.Pos, "%s: %v", name, err))
			} else {
				folders = append(folders, found...)
			}
		}
		roots[env.KeyText()] = folders
	}
	return roots, first
}

// expandRoot keeps a plain path even if it is missing, since the folder may be made later.
func expandRoot(dir, text string) ([]string, error) {
	if !glob.IsPattern(text) {
		path, err := Path(dir, text)
		return []string{path}, err
	}
	return Glob(dir, text)
}
