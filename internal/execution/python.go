package execution

import (
	"context"
	"fmt"
	"path"
	"strings"
)

// PythonFiles lists the tree's own Python in a folder such as _modules.
func (h *Host) PythonFiles(ctx context.Context, folder string) (python []File) {
	if h.Files == nil {
		return nil
	}
	// Whatever needs the tree itself reports a listing that fails.
	files, _ := h.Files.List(ctx, h.Env, folder)
	for _, file := range files {
		if path.Ext(file.Path) == ".py" {
			python = append(python, file)
		}
	}
	return python
}

// RefusePython fails if Salt would load a function from the tree's _states or _modules. A built-in
// function is replaced only by a file with the very name of its module.
func (h *Host) RefusePython(ctx context.Context, folder, function string, builtIn bool) error {
	module, _, _ := strings.Cut(function, ".")
	for _, file := range h.PythonFiles(ctx, folder) {
		// A file often has a longer name than its module, as in vault_mod.py.
		if inside := strings.TrimPrefix(file.Path, folder+"/"); inside == module+".py" || !builtIn && strings.HasPrefix(inside, module) {
			return fmt.Errorf("'%s' would come from salt://%s, and Natron runs no Python", function, file.Path)
		}
	}
	return nil
}
