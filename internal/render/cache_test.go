package render

import (
	"strconv"
	"testing"
)

func TestShelfStaysBoundedAndKeepsWhatIsUsed(t *testing.T) {
	const size = 1 << 10
	var s shelf[int]
	s.put("used", 1, size)
	for i := range 10 * cacheBudget / size {
		s.put(strconv.Itoa(i), i, size)
		if _, ok := s.get("used"); !ok {
			t.Fatalf("lost an entry in use after %d others", i)
		}
	}
	if held := (len(s.young) + len(s.old)) * size; held > 2*cacheBudget {
		t.Errorf("holds %d bytes", held)
	}
}
