package inspector

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
)

// button is a request to the API, which the page's script sends once a person has confirmed it.
type button struct {
	ID, Label, Class  string
	Question, Detail  string
	Method, URL, Body string
	// Output says that the person may give a step's output.
	Output bool
}

// operation names the instance and revision that the page shows, so that it acts only on what the person saw.
func operation(s *client.Saga, verb events.Verb, step, label, detail string) button {
	force := verb == events.VerbRetry && slices.ContainsFunc([]*events.Error{s.Error, s.CompensationError}, func(e *events.Error) bool {
		return e != nil && e.Code == events.CodeKeyExpired
	})
	if force {
		label, detail = "Force a retry", "The provider may have forgotten the key, so this can repeat an effect. Check that the call had none."
	}
	body, _ := json.Marshal(map[string]any{"instance": s.Instance, "revision": s.Revision, "step": step, "force": force}) // plain values
	return button{
		ID: strings.TrimSuffix(string(verb)+"-"+step, "-"), Label: label, Question: label + "?", Detail: detail,
		Method: http.MethodPost, URL: "v1/operations/" + string(verb) + "?id=" + url.QueryEscape(s.ID), Body: string(body),
	}
}

func (b button) as(class string) button {
	b.Class = class
	return b
}

func sagaButtons(s *client.Saga) (buttons []button) {
	if s.Status == events.Stuck {
		buttons = append(buttons, operation(s, events.VerbRetry, "", "Retry", "What the saga is stuck on gets a fresh budget, and the saga goes on from there.").as("primary"))
		if i := slices.IndexFunc(s.Steps, func(step client.Step) bool { return step.Blocked }); i >= 0 {
			step := s.Steps[i]
			skip := operation(s, events.VerbSkip, step.Name, "Skip "+step.Name, "This records that you have undone the step by hand. Its compensation is not sent again.")
			if skip.Output = step.Compensation == nil; skip.Output {
				skip.Detail = "This records that the step is done, and the saga goes on without sending it again."
			}
			buttons = append(buttons, skip)
		}
	}
	switch {
	case s.Paused:
		buttons = append(buttons, operation(s, events.VerbResume, "", "Resume", "Commands and timeouts go on.").as("primary"))
	case !s.Status.Ended():
		buttons = append(buttons, operation(s, events.VerbPause, "", "Pause", "New commands and timeouts are held back. Results are still recorded."))
	}
	if s.Status == events.Running {
		buttons = append(buttons, operation(s, events.VerbCancel, "", "Cancel the saga", "No further step starts, and those that have are compensated.").as("danger"))
	} else if s.Status == events.Stuck || (len(s.Owed) > 0 && s.Status != events.Abandoned) {
		buttons = append(buttons, operation(s, events.VerbAbandon, "", "Abandon", "Nothing more is sent for this saga, and what it owes stays owed. This cannot be taken back.").as("danger"))
	}
	return buttons
}

func settleButton(s *client.Saga, step string) *button {
	b := operation(s, events.VerbSkip, step, "Mark as settled", "This records that you have accounted for the step's effect by hand. Nothing more is sent for it.")
	b.ID, b.Question = "settle-"+step, "Mark "+step+" as settled?"
	return &b
}
