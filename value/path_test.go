package value

import "testing"

func TestTraverseFollowsKeysIndexesAndMappingsInLists(t *testing.T) {
	data, err := ParseYAML("", []byte("{a: [x, {b: 1}, {0: key}], 22: {true: t}, l: [p, q]}"))
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]Value{"a:b": Int(1), "a:0": String("key"), "l:-1": String("q"), "22:True": String("t"), "l:2": nil, "l:0:0": nil, "": nil} {
		if got, _ := Traverse(data, path, ""); got != want {
			t.Errorf("%q: got %v, want %v", path, got, want)
		}
	}
}
