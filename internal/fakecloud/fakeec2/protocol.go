package fakeec2

import (
	"cmp"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/fakecloud"
)

// markup is XML that needs no more escaping.
type markup string

// el writes an element around markup, and around any other value as text.
func el(name string, content ...any) markup {
	var inner strings.Builder
	for _, part := range content {
		if written, ok := part.(markup); ok {
			inner.WriteString(string(written))
		} else {
			inner.WriteString(html.EscapeString(fmt.Sprint(part)))
		}
	}
	return markup("<" + name + ">" + inner.String() + "</" + name + ">")
}

func set[T any](name string, items []T, describe func(T) markup) markup {
	var all markup
	for _, item := range items {
		all += el("item", describe(item))
	}
	return el(name, all)
}

func (r *resource) tagSet() (all markup) {
	for key, text := range r.tags {
		all += el("item", el("key", key), el("value", text))
	}
	return el("tagSet", all)
}

// ActionOf returns the action of a request in the log.
func ActionOf(request fakecloud.Request) string { return FormOf(request).Get("Action") }

// FormOf returns the parameters of a request in the log.
func FormOf(request fakecloud.Request) url.Values {
	form, _ := url.ParseQuery(string(request.Body))
	return form
}

// call is one request with its answer.
type call struct {
	w        http.ResponseWriter
	form     url.Values
	region   string
	sts      bool
	pageSize int
}

func (c call) get(name string) string { return c.form.Get(name) }

// list returns NAME.1, NAME.2 and so on.
func (c call) list(name string) (texts []string) {
	for n := 1; c.form.Has(name + "." + strconv.Itoa(n)); n++ {
		texts = append(texts, c.get(name+"."+strconv.Itoa(n)))
	}
	return texts
}

// members returns the structures NAME.1, NAME.2 and so on, each as a call with only its own fields.
func (c call) members(name string) (members []call) {
	for n := 1; ; n++ {
		member := c
		member.form = url.Values{}
		for key, values := range c.form {
			if field, ok := strings.CutPrefix(key, name+"."+strconv.Itoa(n)+"."); ok {
				member.form[field] = values
			}
		}
		if len(member.form) == 0 {
			return members
		}
		members = append(members, member)
	}
}

func (c call) tags() map[string]string {
	tags := map[string]string{}
	for _, tag := range c.members("Tag") {
		tags[tag.get("Key")] = tag.get("Value")
	}
	return tags
}

func (c call) tagsFor(resourceType string) map[string]string {
	for _, specification := range c.members("TagSpecification") {
		if specification.get("ResourceType") == resourceType {
			return specification.tags()
		}
	}
	return map[string]string{}
}

func (c call) write(status int, document markup) {
	c.w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
	c.w.WriteHeader(status)
	fmt.Fprint(c.w, `<?xml version="1.0" encoding="UTF-8"?>`+"\n", document)
}

func (c call) reply(content ...any) {
	c.write(http.StatusOK, el(c.get("Action")+"Response", content...))
}

func (c call) fail(status int, code, message string) {
	failure := el("Error", el("Code", code), el("Message", message))
	if c.sts {
		c.write(status, el("ErrorResponse", failure))
	} else {
		c.write(status, el("Response", el("Errors", failure), el("RequestID", "fake")))
	}
}

func (c call) refuse(code, format string, args ...any) {
	c.fail(http.StatusBadRequest, code, fmt.Sprintf(format, args...))
}

// held is a kind of thing in an account.
type held interface{ common() *resource }

func (c call) sees(r *resource) bool { return !r.deleted && cmp.Or(r.region, c.region) == c.region }

// find returns the thing with an id, or refuses the request with a code.
func find[T held](c call, all []T, id, code string) (found T, ok bool) {
	for _, one := range all {
		if r := one.common(); r.id == id && r.known && c.sees(r) {
			return one, true
		}
	}
	c.refuse(code, "The ID '%s' does not exist", id)
	return found, false
}

// listing describes one Describe action.
type listing[T held] struct {
	set, idParameter, notFound string
	// maxResults is zero where the action has no pages.
	maxResults int
	// fields gives what filters other than those on tags can match.
	fields   func(T) map[string]string
	describe func(T) markup
}

func (l listing[T]) answer(c call, all []T) {
	if ids := c.list(l.idParameter); len(ids) > 0 {
		if c.form.Has("MaxResults") {
			c.refuse("InvalidParameterCombination", "The parameter %s cannot be used with the parameter maxResults", l.idParameter)
		} else if one, ok := find(c, all, ids[0], l.notFound); ok {
			c.reply(set(l.set, []T{one}, l.describe))
		}
		return
	}
	var next markup
	if size, err := strconv.Atoi(c.get("MaxResults")); err == nil {
		if size < 5 || size > l.maxResults {
			c.refuse("InvalidParameterValue", "Value ( %d ) for parameter maxResults is invalid.", size)
			return
		}
		start, _ := strconv.Atoi(c.get("NextToken"))
		end := min(start+min(size, c.pageSize), len(all))
		if end < len(all) {
			next = el("nextToken", end)
		}
		all = all[start:end]
	}
	c.reply(set(l.set, slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !l.passes(c, one) }), l.describe), next)
}

func (l listing[T]) passes(c call, one T) bool {
	r := one.common()
	for _, filter := range c.members("Filter") {
		var texts []string
		name := filter.get("Name")
		for key, text := range r.tags {
			switch name {
			case "tag:" + key:
				texts = append(texts, text)
			case "tag-key":
				texts = append(texts, key)
			}
		}
		if l.fields != nil && l.fields(one)[name] != "" {
			texts = append(texts, l.fields(one)[name])
		}
		if !slices.ContainsFunc(texts, wildcards(filter.list("Value")).MatchString) {
			return false
		}
	}
	return r.listed && c.sees(r)
}

func wildcards(patterns []string) *regexp.Regexp {
	quoted := regexp.QuoteMeta(strings.Join(patterns, "\n"))
	return regexp.MustCompile("^(" + strings.NewReplacer(`\*`, ".*", `\?`, ".", "\n", "|").Replace(quoted) + ")$")
}
