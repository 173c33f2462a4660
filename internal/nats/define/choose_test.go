package define

import (
	"testing"
	"time"

	"github.com/sagajet/sagajet/internal/nats/store"
)

func TestWhenAProcessMakesItsVersionCurrent(t *testing.T) {
	by := func(chooser store.Chooser) store.Choice { return store.Choice{Version: "v", By: chooser, Revision: 10} }
	process, defined, older, retired := by(store.ByProcess), by(store.ByDefine), by(""), by(store.ByProcess)
	retired.Retired = true
	for name, c := range map[string]struct {
		standing
		want bool
	}{
		"the first":                     {standing{own: 1, highest: 1}, true},
		"a new one":                     {standing{current: defined, own: 11, ofCurrent: 5, highest: 11}, true},
		"a new one of a retired name":   {standing{current: retired, own: 11, ofCurrent: 5, highest: 11}, true},
		"a higher one comes back":       {standing{current: process, own: 6, ofCurrent: 5, highest: 6}, true},
		"an old replica restarts":       {standing{current: process, own: 4, ofCurrent: 5, highest: 5, starting: true}, false},
		"the current one is restarting": {standing{current: process, own: 4, ofCurrent: 5, highest: 4, uncarried: 59 * time.Second}, false},
		"a rollback is complete":        {standing{current: process, own: 4, ofCurrent: 5, highest: 4, uncarried: time.Minute}, true},
		"another has a better claim":    {standing{current: process, own: 3, ofCurrent: 5, highest: 4, uncarried: time.Hour}, false},
		"alone":                         {standing{current: process, own: 4, ofCurrent: 5, highest: 4, alone: true}, true},
		"alone, after define":           {standing{current: defined, own: 6, ofCurrent: 5, highest: 6, alone: true, uncarried: time.Hour}, false},
		"alone, after retire":           {standing{current: retired, own: 6, ofCurrent: 5, highest: 6, alone: true}, false},
		"a start after an older build":  {standing{current: older, own: 4, ofCurrent: 5, highest: 4, starting: true}, true},
		"an older build defines, later": {standing{current: older, own: 6, ofCurrent: 5, highest: 6, uncarried: time.Hour}, false},
	} {
		if got := c.takesOver(); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
