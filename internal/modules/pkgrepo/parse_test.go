package pkgrepo

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/execution/executiontest"
)

func TestSpacingDoesNotChangeASourceLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		clean := rapid.StringMatching(`(# )?deb(-src)?( \[a=b( c=d)?\])? http://[a-z]{1,3} [a-z./]{1,3}( [a-z]{1,3}){0,2}( # [a-z])?`).Draw(t, "line")
		gap := rapid.StringMatching(`[ \t]{1,3}`).Draw(t, "gap")
		line, ok := parseAptLine(gap + strings.NewReplacer(" ", gap, "[", "[ ").Replace(clean) + "\r")
		if !ok || line.String() != clean {
			t.Fatalf("got %q", line)
		}
	})
}

func TestAPPAIsALineOnLaunchpad(t *testing.T) {
	host := executiontest.New(t, executiontest.Options{Grains: "oscodename: noble"})
	line, archive, err := aptLineOf(host, "any label", "some-team/stable")
	if want := "deb https://ppa.launchpadcontent.net/some-team/stable/ubuntu noble main"; err != nil || line.String() != want {
		t.Errorf("got %q, %v", line, err)
	}
	if kept := without([]string{"deb-src http://ppa.launchpad.net/some-team/stable/ubuntu noble main", "# note"}, line, archive); len(kept) != 1 {
		t.Errorf("kept %q", kept)
	}
	if _, _, err := aptLineOf(host, "ppa:a b/c", ""); err == nil {
		t.Error("a name with a space was accepted")
	}
}

func TestKeyServersAreNamedInSeveralWays(t *testing.T) {
	for server, want := range map[string]string{
		"keys.example": "https://keys.example", "keys.example:80": "http://keys.example:80",
		"hkp://keys.example": "http://keys.example:11371", "hkps://keys.example": "https://keys.example",
	} {
		if got, err := lookupURL(server, "0xab12"); err != nil || got != want+"/pks/lookup?op=get&options=mr&search=0xAB12" {
			t.Errorf("%s: got %s, %v", server, got, err)
		}
	}
}

func TestAKeyIsTheSameUnderEveryKindOfHeaderAndArmour(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 8383).Draw(t, "length")
		headers := [][]byte{binary.BigEndian.AppendUint16([]byte{0x99}, uint16(n)), binary.BigEndian.AppendUint32([]byte{0xc6, 255}, uint32(n)), {0xc6, byte(n)}}
		if n >= 192 {
			headers[2] = []byte{0xc6, byte((n-192)>>8 + 192), byte(n - 192)}
		}
		var data []byte
		for _, header := range headers {
			data = append(append(data, header...), bytes.Repeat([]byte{4}, n)...)
		}
		armoured := bytes.ReplaceAll(encodeKeys([]publicKey{{packets: data}}, true), []byte("\n"), []byte("\r\n"))
		keys, err := parseKeys(armoured)
		if err != nil || len(keys) != 3 || !keys[1].hasID(keys[0].fingerprints[0]) || !keys[2].hasID(keys[0].fingerprints[0]) {
			t.Fatalf("%d keys, %v", len(keys), err)
		}
		if _, err := parseKeys(data[:len(data)-1]); err == nil {
			t.Fatal("a key that was cut short was accepted")
		}
	})
}

func FuzzKeysAndLines(f *testing.F) {
	f.Add([]byte{0x98, 2, 4, 0})
	f.Add([]byte("deb [a=b] http://x ./ # c"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if keys, err := parseKeys(data); err == nil && !isArmoured(data) && !bytes.Equal(encodeKeys(keys, false), data) {
			t.Error("keys changed on the way through")
		}
		if line, ok := parseAptLine(string(data)); ok {
			if again, ok := parseAptLine(line.String()); !ok || !again.fulfils(line) {
				t.Errorf("%q does not read back", line)
			}
		}
	})
}
