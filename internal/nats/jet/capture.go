package jet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrNoStream says that no stream captures a subject.
var ErrNoStream = errors.New("no stream captures the subject")

// FindStream returns the one stream that captures everything published to a subject, which may have wildcards.
func FindStream(ctx context.Context, js jetstream.JetStream, subject string) (jetstream.Stream, error) {
	ctx, cancel := Bounded(ctx)
	defer cancel()
	name, err := js.StreamNameBySubject(ctx, subject)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, Permanent(fmt.Errorf("%w %q", ErrNoStream, subject))
	}
	if errors.Is(err, jetstream.ErrInvalidSubject) {
		return nil, Permanent(fmt.Errorf("%q is no subject", subject))
	}
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(stream.CachedInfo().Config.Subjects, func(wide string) bool { return Covers(wide, subject) }) {
		return nil, Permanent(fmt.Errorf("stream %s captures only part of %q: widen its subjects, or narrow this one", name, subject))
	}
	return stream, nil
}

// Capture is FindStream, but makes a stream if there is none. That one keeps events for a week.
func Capture(ctx context.Context, js jetstream.JetStream, subject string, replicas int) (jetstream.Stream, error) {
	const maxBytes, maxAge = 1 << 30, 7 * 24 * time.Hour
	stream, err := FindStream(ctx, js, subject)
	if !errors.Is(err, ErrNoStream) {
		return stream, err
	}
	sum := sha256.Sum256([]byte(subject))
	readable := strings.Map(func(r rune) rune {
		if r|0x20 >= 'a' && r|0x20 <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, subject[:min(len(subject), 40)])
	config := streamConfig(fmt.Sprintf("EVENTS_%s_%x", readable, sum[:3]), replicas, maxBytes)
	config.Subjects, config.MaxAge = []string{subject}, maxAge
	if err := createStream(ctx, js, config); err != nil {
		return nil, err
	}
	return FindStream(ctx, js, subject)
}

// Covers reports whether every subject that narrow matches is matched by wide.
func Covers(wide, narrow string) bool {
	outer, inner := strings.Split(wide, "."), strings.Split(narrow, ".")
	for i, token := range outer {
		switch {
		case i == len(inner):
			return false
		case token == ">":
			return true
		case inner[i] == ">" || (token != "*" && token != inner[i]):
			return false
		}
	}
	return len(outer) == len(inner)
}

// overlap reports whether some subject matches both a and b.
func overlap(a, b string) bool {
	left, right := strings.Split(a, "."), strings.Split(b, ".")
	for i := range min(len(left), len(right)) {
		switch l, r := left[i], right[i]; {
		case l == ">" || r == ">":
			return true
		case l != r && l != "*" && r != "*":
			return false
		}
	}
	return len(left) == len(right)
}

// computedToken matches a token of a transform's destination that comes from the source.
var computedToken = regexp.MustCompile(`\{\{[^}]*\}\}|\$\d+`)

// CheckStoredAs refuses a stream that stores what is published to a subject under another, where no reader of that
// subject would find it.
func CheckStoredAs(config jetstream.StreamConfig, subject string) error {
	t := config.SubjectTransform
	if t == nil || !overlap(cmp.Or(t.Source, ">"), subject) {
		return nil
	}
	stored := computedToken.ReplaceAllString(t.Destination, "*")
	if lower := strings.ToLower(t.Destination); strings.Contains(lower, "split") || strings.Contains(lower, "slice") {
		stored = computedToken.ReplaceAllString(t.Destination, ">") // these make any number of tokens
	}
	if overlap(stored, subject) {
		return nil
	}
	return Permanent(fmt.Errorf("the subject_transform of stream %s stores events as %q, so none would be found under %q: remove the transform, or read another stream",
		config.Name, t.Destination, subject))
}
