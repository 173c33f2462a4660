package jet

import "testing"

func TestServerOlderThanTheOldestSupportedIsRefused(t *testing.T) {
	for version, supported := range map[string]bool{"2.9.25": false, "2.11.9": false, "2.12.0": true, "2.15.3": true, "3.0.0-beta": true} {
		if err := checkServer(version); (err == nil) != supported {
			t.Errorf("%s: %v", version, err)
		}
	}
}
