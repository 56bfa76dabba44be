package jinja

import (
	"sync"

	"github.com/natron-fleet/natron/internal/jinja/syntax"
)

const maxCacheSize = 16 << 20

// Cache keeps parsed templates by their text, so it never serves a stale one and any environments
// may share it. It starts afresh when it holds about 16 MiB. Its zero value is ready.
type Cache struct {
	mutex     sync.Mutex
	templates map[cacheKey]*syntax.Template
	size      int64
}

type cacheKey struct {
	text    string
	options Options
}

func (c *Cache) parse(text string, options Options) (*syntax.Template, *syntax.Error) {
	if c == nil {
		return syntax.Parse(text, options)
	}
	key := cacheKey{text, options}
	c.mutex.Lock()
	template := c.templates[key]
	c.mutex.Unlock()
	if template != nil {
		return template, nil
	}
	template, problem := syntax.Parse(text, options)
	if problem == nil && template.Size <= maxCacheSize {
		c.keep(key, template)
	}
	return template, problem
}

func (c *Cache) keep(key cacheKey, template *syntax.Template) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.templates == nil || c.size+template.Size > maxCacheSize {
		c.templates, c.size = map[cacheKey]*syntax.Template{}, 0
	}
	c.templates[key] = template
	c.size += template.Size
}
