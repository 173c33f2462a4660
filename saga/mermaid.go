package saga

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// Mermaid draws the saga as a Mermaid flowchart. Dotted arrows lead to compensations.
func (d Definition) Mermaid() string {
	c := new(chart)
	c.line("flowchart TD")
	start := c.node("([", "])", d.Name)
	for _, t := range d.On {
		event := c.node(">", "]", t.Subject, t.Type)
		switch {
		case t.Start:
			c.link([]string{event}, "-->", "start", start)
		case t.Cancel:
			c.link([]string{event}, "-.->", "cancel", start)
		default:
			c.signals = append(c.signals, signalArrow{event, t.Signal})
		}
	}
	last := c.sequence([]string{start}, d.Steps)
	c.link(last, "-->", "", c.node("([", "])", "completed"))
	for _, s := range c.signals {
		c.link([]string{s.from}, "-.->", "signal "+s.name, cmp.Or(c.waits[s.name], start))
	}
	// Links come last, since Mermaid moves a node into the group whose lines mention it.
	return c.nodes.String() + c.links.String()
}

type signalArrow struct{ from, name string }

type chart struct {
	nodes, links strings.Builder
	count        int
	signals      []signalArrow
	waits        map[string]string
}

func (c *chart) line(text string) { c.nodes.WriteString(text + "\n") }

// id returns a fresh identifier. Users' names are only ever labels, since Mermaid reserves words such as end.
func (c *chart) id() string {
	c.count++
	return fmt.Sprintf("n%d", c.count)
}

func (c *chart) node(open, closing string, lines ...string) string {
	id := c.id()
	c.line("  " + id + open + label(lines...) + closing)
	return id
}

func (c *chart) link(from []string, arrow, text, to string) {
	if text != "" {
		arrow += "|" + label(text) + "|"
	}
	for _, id := range from {
		fmt.Fprintf(&c.links, "  %s %s %s\n", id, arrow, to)
	}
}

// sequence draws steps after the given nodes, and returns the nodes that lead on.
func (c *chart) sequence(from []string, steps []Step) []string {
	for _, s := range steps {
		from = c.step(from, s)
	}
	return from
}

func (c *chart) step(from []string, s Step) []string {
	if s.When == "" {
		return c.body(from, "", s)
	}
	question := []string{c.node("{", "}", s.When)}
	c.link(from, "-->", "", question[0])
	return append(c.body(question, "yes", s), question...)
}

func (c *chart) body(from []string, reason string, s Step) []string {
	var k kind
	if given := s.givenKinds(); len(given) > 0 {
		k = given[0]
	}
	if k.children == nil {
		return c.leaf(from, reason, s, k.shape)
	}
	c.line("  subgraph " + c.id() + "[" + label(s.Name, loopLabel(s)) + "]")
	defer c.line("  end")
	if reason != "" || len(s.Parallel) > 0 {
		fork := c.node("((", "))", " ")
		c.link(from, "-->", reason, fork)
		from = []string{fork}
	}
	var ends []string
	for _, branch := range s.Parallel {
		ends = append(ends, c.step(from, branch)...)
	}
	if len(s.Parallel) == 0 {
		return c.sequence(from, s.Steps)
	}
	join := c.node("((", "))", " ")
	c.link(ends, "-->", "", join)
	return []string{join}
}

func (c *chart) leaf(from []string, reason string, s Step, look shape) []string {
	if s.Pivot {
		look = shape{"[[", "]]", look.caption + " (pivot)"}
	}
	var onError string
	if s.OnError.Then != "" {
		onError = "on error, " + string(s.OnError.Then)
	}
	id := c.node(look.open, look.close, s.Name, look.caption, loopLabel(s), onError)
	c.link(from, "-->", reason, id)
	if s.Compensate != nil && !s.Compensate.None {
		c.link([]string{id}, "-.->", "undo", c.node("(", ")", s.Compensate.Do))
	}
	if s.Wait != "" && c.waits[s.Wait] == "" {
		if c.waits == nil {
			c.waits = map[string]string{}
		}
		c.waits[s.Wait] = id
	}
	if s.Fail != nil {
		return nil
	}
	return []string{id}
}

func loopLabel(s Step) string {
	if s.ForEach == nil {
		return ""
	}
	list, isText := s.ForEach.(string)
	if !isText {
		raw, _ := jsonx.Marshal(s.ForEach) // a list that cannot be written is drawn without
		list = string(raw)
	}
	return "for each of " + list
}

// label quotes lines of text. Whatever Mermaid, Markdown or HTML could act on becomes a character code.
func label(lines ...string) string {
	var shown []string
	for _, line := range lines {
		var text strings.Builder
		for _, r := range clip(line) {
			switch {
			case unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,-_=?'/…(){}", r),
				r == '$' && !strings.Contains(line, "$$"):
				text.WriteRune(r)
			case unprintable(r):
				text.WriteByte(' ')
			default:
				fmt.Fprintf(&text, "#%d;", r)
			}
		}
		if line != "" {
			shown = append(shown, text.String())
		}
	}
	return `"` + cmp.Or(strings.Join(shown, "<br/>"), " ") + `"`
}
