package bridge

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

func checkHeader(header http.Header) error {
	reserved := []string{"idempotency-key", "content-type", "content-length", "transfer-encoding", "accept-encoding", "connection", "traceparent", "tracestate"}
	for name, values := range header {
		lower := strings.ToLower(name)
		switch {
		case name == "" || strings.Trim(lower, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "":
			// Not quoted: a mistake may have put a secret there.
			return errors.New("a header's name must be letters, digits, dots, dashes and underscores")
		case slices.Contains(reserved, lower) || strings.HasPrefix(lower, "ce-"):
			return fmt.Errorf("the header %s is the bridge's own", name)
		case slices.ContainsFunc(values, func(value string) bool { return !printable(value) }):
			return fmt.Errorf("the value of the header %s must be one line of printable ASCII", name)
		}
	}
	return nil
}

func printable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}

func canonical(header http.Header) http.Header {
	clean := http.Header{}
	for name, values := range header {
		for _, value := range values {
			clean.Add(name, value)
		}
	}
	if clean.Get("User-Agent") == "" {
		clean.Set("User-Agent", "sagajet-bridge")
	}
	return clean
}

// attribute writes a CloudEvent attribute as the HTTP binding asks.
func attribute(value string) []string {
	escaped := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '%' }
	if !strings.ContainsFunc(value, escaped) {
		return []string{value}
	}
	var text []byte
	for _, c := range []byte(value) {
		if escaped(rune(c)) {
			text = fmt.Appendf(text, "%%%02X", c)
		} else {
			text = append(text, c)
		}
	}
	return []string{string(text)}
}
