package broker

import (
	"strings"
	"testing"
)

func TestRatesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"25/s": "25/s", " 25 / second ": "25/s", "100/min": "100/m", "0.5/s": "1/2s", "2.5/s": "5/2s", "5/10s": "5/10s", "1/d": "1/d", "1/90s": "1/1m30s", "010/s": "10/s",
		"0/s": "lets nothing through", "25": "cannot be read", "-1/s": "cannot be read", "1e9/s": "cannot be read", "25/": "no unit",
		"25/0s": "must be up to", "2000000/s": "must be up to", "1/500us": "must be up to", "1/year": "length varies", "1/33d": "must be up to",
	} {
		count, per, err := ParseRate(text)
		if got := (Limit{Count: count, PerMillis: per}).Rate(); (err == nil && got != want) || (err != nil && !strings.Contains(err.Error(), " "+want)) {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}
