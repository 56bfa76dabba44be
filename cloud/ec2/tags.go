package ec2

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/value"
)

const (
	// nameTag holds a machine's name, as it did with Salt.
	nameTag    = "Name"
	markPrefix = "natron:"
	// tagSeparator joins key and value in a translate.Profile. Unlike = and :, no key can hold it.
	tagSeparator = "\x00"
	// maxUserTags leaves room in EC2's 50 for the name and the marks.
	maxUserTags = 45
)

// tags holds values by their keys.
type tags map[string]string

// with returns a copy with more tags laid over it.
func (t tags) with(more tags) tags {
	all := tags{}
	maps.Copy(all, t)
	maps.Copy(all, more)
	return all
}

func (t tags) list() (list []types.Tag) {
	for _, key := range slices.Sorted(maps.Keys(t)) {
		list = append(list, types.Tag{Key: &key, Value: new(t[key])})
	}
	return list
}

func (t tags) on(kind types.ResourceType) []types.TagSpecification {
	return []types.TagSpecification{{ResourceType: kind, Tags: t.list()}}
}

func (t tags) check(pos value.Pos) error {
	if len(t) > maxUserTags {
		return value.Errorf(pos, "there are %d tags, and EC2 has room for %d beside Natron's own", len(t), maxUserTags)
	}
	for key, text := range t {
		switch folded := strings.ToLower(key); {
		case strings.HasPrefix(folded, "aws:"), strings.HasPrefix(folded, markPrefix):
			return value.Errorf(pos, "tags that start with aws: or %s are reserved; rename %q", markPrefix, key)
		case key == "" || utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(text) > 256:
			return value.Errorf(pos, "EC2 does not take the tag %.40q: a key has 1 to 128 characters, and a value up to 256", key)
		}
	}
	return nil
}

func (m machine) userTags() tags {
	own := tags{}
	for _, tag := range m.profile.Tags {
		key, text, _ := strings.Cut(tag.Text, tagSeparator)
		own[key] = text
	}
	return own
}

// splitMark turns natron:role:server into the key natron:role and its value.
func splitMark(mark string) (key, text string) {
	key, text, _ = strings.Cut(strings.TrimPrefix(mark, markPrefix), ":")
	return markPrefix + key, text
}

func markTags(marks translate.Marks) tags {
	written := tags{}
	for _, mark := range marks.Tags() {
		key, text := splitMark(mark)
		written[key] = text
	}
	return written
}

func marksOf(list []types.Tag) translate.Marks {
	var marks []string
	for _, tag := range list {
		if key := aws.ToString(tag.Key); strings.HasPrefix(key, markPrefix) {
			marks = append(marks, strings.TrimSuffix(key+":"+aws.ToString(tag.Value), ":"))
		}
	}
	return translate.MarksInTags(marks)
}

func ownedBy(owner cloud.Owner) types.Filter {
	key, text := splitMark(translate.SearchTag(owner))
	return filter("tag:"+key, text)
}

func nameOf(list []types.Tag) string {
	for _, tag := range list {
		if aws.ToString(tag.Key) == nameTag {
			return aws.ToString(tag.Value)
		}
	}
	return ""
}
