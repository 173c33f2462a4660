// Package attribute checks the attributes that a definition gives to the CloudEvents it emits.
package attribute

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// MaxBytes bounds the source and the attributes of one event, as JSON.
const MaxBytes = 8 << 10

var (
	validName = regexp.MustCompile(`^[a-z0-9]{1,64}$`)
	ours      = strings.Fields("specversion id source type time data datacontenttype sagaid sagastep traceparent tracestate")
)

// Check holds one attribute to what CloudEvents allows. Null stands for one that is left out.
func Check(name string, value json.RawMessage) error {
	var text string
	_, notInteger := strconv.ParseInt(string(value), 10, 32)
	switch {
	case !validName.MatchString(name):
		return fmt.Errorf("the attribute %.80q must be named with up to 64 small letters and digits", name)
	case slices.Contains(ours, name):
		return fmt.Errorf("the attribute %s is set by sagajet", name)
	case json.Unmarshal(value, &text) == nil && !strings.ContainsFunc(text, unicode.IsControl):
	case name != "subject" && name != "dataschema" && (notInteger == nil || string(value) == "true" || string(value) == "false"):
	default:
		return fmt.Errorf("the attribute %s must be text on one line or, for an extension, a 32-bit integer, true or false", name)
	}
	return nil
}
