package bus

import (
	"strings"
	"testing"
)

func TestTagsAreTakenUpToTheirLimitsAndNoFurther(t *testing.T) {
	for tag, taken := range map[string]bool{
		"myco/Zoë.1//*": true, strings.Repeat("a", 1000): true, strings.Repeat("a/", 31) + "a": true,
		"": false, strings.Repeat("a", 1001): false, strings.Repeat("a/", 32) + "a": false, "a\nb": false, "caf\xe9": false,
	} {
		if topic, err := ParseTag(tag); taken != (err == nil) || taken && topic.Tag() != tag {
			t.Errorf("%.40q gave %.40q, %v", tag, topic.Tag(), err)
		}
	}
}
