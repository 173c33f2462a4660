//go:build linux

package disk

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

func TestCutKeepsWhatWasSyncedAndOnlyAnOrderedPartOfTheRest(t *testing.T) {
	seen := map[string]bool{}
	dice := rand.New(rand.NewPCG(1, 1))
	for range 12 {
		d, err := Mount(t)
		if err != nil {
			t.Skipf("FUSE cannot be mounted here: %v", err)
		}
		// Another process uses the disk, since one that serves FUSE can deadlock on its own files.
		shell := func(script string) string {
			output, err := exec.Command("sh", "-ec", "cd "+d.Dir+"; "+script).CombinedOutput()
			if err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			return strings.Join(strings.Fields(string(output)), " ")
		}
		shell(`echo old >cut; echo old >grown; sync cut grown; echo kept | dd of=direct oflag=sync status=none
			echo new >cut; echo new >>grown; mv direct renamed; echo new >made`)
		d.Cut(Now, 0, func() {})
		d.PowerOn(dice)
		seen[shell(`for f in *; do echo "$f:$(cat "$f")"; done`)] = true
	}
	want := map[string]bool{
		"cut:old direct:kept grown:old": true, "cut:old grown:old renamed:kept": true, "cut:old grown:old made: renamed:kept": true,
	}
	if !maps.Equal(seen, want) {
		t.Errorf("the cuts left %s", fmt.Sprint(seen))
	}
}
