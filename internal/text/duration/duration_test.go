package duration

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestDurationsReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "1h30m": 90 * time.Minute, "2d": 48 * time.Hour, "30 seconds": 30 * time.Second,
		" 1.5 H ": 90 * time.Minute, "1 hour and 30 minutes": 90 * time.Minute, "1h, 5 min": 65 * time.Minute,
		".5s": 500 * time.Millisecond, "1w": 168 * time.Hour, "010s": 10 * time.Second, "5\u00a0s": 5 * time.Second,
		Format(math.MaxInt64): math.MaxInt64,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestAnAmbiguousDurationIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"30": "no unit", "1h30": "no unit", "": "empty", "-5s": "negative", "5M": "minutes or months", "1 month": "length varies",
		"1,5h": "cannot be read", "1:30": "cannot be read", "5 parsecs": "unknown unit", "0.1ns": "finer", "300000w": "292 years",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1h30m", "2 days, 3.5 hours", "1µs", "09s", "9999999999999999999ns"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(Format(d)); d < 0 || again != d || err != nil {
			t.Errorf("%q gives %v, which reads back as %v, %v", text, d, again, err)
		}
	})
}
