package report_test

import (
	"strings"
	"testing"

	"github.com/sagajet/sagajet/client"
	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/ops/report"
)

func TestAStuckParentIsAdvisedOnlyWhatCanHelp(t *testing.T) {
	for _, c := range []struct {
		code string
		step client.Step
		want string
	}{
		{events.CodeCannotUndo, client.Step{Child: "p.k", ChildStatus: events.Completed}, "inspect p.k, skip p, abandon p"},
		{events.CodeBadExpression, client.Step{Child: "p.k", ChildStatus: events.Compensated}, "retry p, skip p, abandon p"},
		{events.CodeBadExpression, client.Step{}, "migrate p, skip p, abandon p"},
	} {
		c.step.Name, c.step.Blocked = "k", true
		s := &client.Saga{Steps: []client.Step{c.step}}
		s.ID, s.Status, s.CompensationError = "p", events.Stuck, &events.Error{Step: "k", Code: c.code}
		var got []string
		for _, advice := range report.Next(s, "") {
			got = append(got, strings.Join(strings.Fields(advice.Command)[1:3], " "))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s with the child %q: the advice is %q, want %s", c.code, c.step.Child, got, c.want)
		}
	}
}
