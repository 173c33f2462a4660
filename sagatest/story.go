package sagatest

import (
	"fmt"
	"strings"
	"time"

	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/text/duration"
	"github.com/sagajet/sagajet/internal/text/terminal"
)

// toldTries is how many attempts or polls of one call a story tells of.
const toldTries = 2

type story []line

type line struct {
	at        time.Duration
	who, what string
}

func (s story) String() string {
	var text strings.Builder
	for _, l := range s {
		fmt.Fprintf(&text, "%10s  %-7s  %s\n", duration.Format(l.at.Truncate(time.Second)), l.who, terminal.Text(l.what))
	}
	return text.String()
}

func (r *run) tell(who string, what ...string) {
	r.story = append(r.story, line{r.Elapsed(), who, strings.Join(what, " ")})
}

func (r *run) tellNote(s *instance, n *machine.Note) {
	if s.path == "" {
		r.tell("saga", n.String())
	} else {
		r.tell("child", s.path+":", n.String())
	}
}
