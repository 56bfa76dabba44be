package settings

import (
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

func decodeTrees(dir string, settings *value.Map) (Trees, error) {
	var trees Trees
	err := value.Decode(settings, &trees)
	if err == nil {
		trees.FileRoots, err = decodeRoots(dir, settings, "file_roots", "/srv/salt", "/srv/spm/salt")
	}
	if err == nil {
		trees.PillarRoots, err = decodeRoots(dir, settings, "pillar_roots", "/srv/pillar", "/srv/spm/pillar")
	}
	return trees, err
}

func decodeRoots(dir string, settings *value.Map, name string, defaults ...string) (map[string][]string, error) {
	setting, ok := settings.Entry(name)
	if !ok || setting.Value == (value.None{}) {
		return map[string][]string{"base": defaults}, nil
	}
	environments, ok := setting.Value.(*value.Map)
	if !ok {
		return nil, value.Errorf(setting.Pos, "%s must give each environment its folders, as in `base: [%s]`", name, defaults[0])
	}
	roots := map[string][]string{}
	for env := range environments.All() {
		folders := []string{}
		for _, item := range env.Items() {
			text, _ := item.Text()
			if text == "" {
				return nil, value.Errorf(item.Pos, "%s: %s must list the paths of folders", name, env.KeyText())
			}
			found, err := expandRoot(dir, text)
			if err != nil {
				return nil, value.Errorf(item.Pos, "%s: %v", name, err)
			}
			folders = append(folders, found...)
		}
		roots[env.KeyText()] = folders
	}
	return roots, nil
}

// expandRoot keeps a plain path even if it is missing, since the folder may be made later.
func expandRoot(dir, text string) ([]string, error) {
	if !glob.IsPattern(text) {
		path, err := Path(dir, text)
		return []string{path}, err
	}
	return Glob(dir, text)
}
