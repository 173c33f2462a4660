package saga

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

var (
	// noBreakSpace is one where YAML needs a space, as in text copied from a web page.
	noBreakSpace = regexp.MustCompile(`(?m)^ *(?:-|(?:- )?\w+:)?\x{a0}`)
	jsonNumber   = regexp.MustCompile(`^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?$`)
	// bareFraction is a decimal that JSON writes with a zero before the point.
	bareFraction = regexp.MustCompile(`^-?\.\d+$`)
	// doubtfulNumber is a number to some YAML readers and text to others, or a postcode or phone number to its writer.
	doubtfulNumber = regexp.MustCompile(
		`^[-+]?(?:\d[\d_]*(?:\.[\d_]*)?(?:[eE][-+]?\d+)?|\.\d+(?:[eE][-+]?\d+)?|0x[\da-fA-F_]+|0o[0-7_]+|0b[01_]+|\.(?i:inf|nan))$`)
)

type yamlReader struct {
	*report
	anchors map[*yaml.Node]*node
	// size counts the bytes that aliases stand for. Past the limit, reading stops.
	size    int
	stopped bool
}

func readYAML(r *report, text []byte) []*node {
	if !fewEntries(r, text, maxYAMLEntries) {
		return nil
	}
	y := &yamlReader{report: r, anchors: map[*yaml.Node]*node{}}
	var trees []*node
	for dec := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := dec.Decode(&document); err != nil {
			if !errors.Is(err, io.EOF) {
				refuseYAML(r, text, err)
			}
			return trees
		}
		for _, top := range document.Content {
			tree := y.convert(top)
			if y.stopped {
				return trees
			}
			trees = append(trees, tree)
		}
	}
}

func refuseYAML(r *report, text []byte, err error) {
	at, from, cause := position{1, 1}, 1, err.Error()
	if fault := (*yaml.LoadError)(nil); errors.As(err, &fault) {
		at, cause = position{fault.Mark.Line, fault.Mark.Column}, strings.TrimSpace(fault.Message+" "+fault.ContextMsg)
		if at.line == 0 {
			at = position{1 + bytes.Count(text[:min(fault.Mark.Index, len(text))], []byte("\n")), 1}
		}
		// An open quote, or a key with no colon, is noticed only further on.
		if from = at.line; fault.Stage == yaml.ScannerStage && fault.ContextMark.Line > 0 && !strings.Contains(cause, "tab") {
			at = position{fault.ContextMark.Line, fault.ContextMark.Column}
			from = at.line
		}
	}
	lines := bytes.Split(bytes.TrimRight(text, "\n"), []byte("\n"))
	at.line = min(at.line, len(lines))
	line := string(lines[min(from, len(lines))-1])
	noBreak := noBreakSpace.FindIndex(text)
	hint := "check the indentation, quotes and brackets here"
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		hint = "indent with spaces: YAML cannot tell how wide a tab is"
	case strings.Contains(cause, "unknown anchor"):
		hint = "define it with &name above, or quote text that begins with *"
	case strings.HasPrefix(line, "```"):
		hint = "remove the Markdown fence"
	case noBreak != nil:
		at = position{1 + bytes.Count(text[:noBreak[1]], []byte("\n")), 1}
		hint = "the line has a no-break space; type an ordinary one"
	case strings.Contains(line, "${"):
		hint = `quote the whole value, as in "${…}": YAML has its own use for braces, commas and colons`
	}
	r.refuse(at, hint, "this is not YAML: %.200s", cause)
}

func (y *yamlReader) convert(from *yaml.Node) *node {
	n := &node{position: position{from.Line, from.Column}, kind: nullKind}
	switch {
	case y.stopped:
		return n
	case from.Kind == yaml.AliasNode:
		return y.alias(from, n)
	case from.Kind == yaml.SequenceNode:
		n.kind = listKind
		for _, item := range from.Content {
			n.items = append(n.items, y.convert(item))
		}
	case from.Kind == yaml.MappingNode:
		y.mapping(from, n)
	default:
		scalar(from, n)
	}
	if from.Style&yaml.TaggedStyle != 0 && !knownTag(from.Tag, n.kind) {
		y.refuse(n.position, "leave it out, or quote text that begins with !", "the tag %.40q cannot be used here", from.Tag)
		n.faulty = true
	}
	if n.measure(); from.Anchor != "" {
		y.anchors[from] = n
	}
	y.stopped = y.stopped || !shallow(y.report, n)
	return n
}

func knownTag(tag string, kind nodeKind) bool {
	return tag == "!" || kind == map[string]nodeKind{
		"!!str": textKind, "!!timestamp": textKind, "!!int": numberKind, "!!float": numberKind, "!!bool": boolKind,
		"!!null": nullKind, "!!seq": listKind, "!!map": mapKind, "!!merge": textKind,
	}[tag]
}

func (y *yamlReader) alias(from *yaml.Node, placeholder *node) *node {
	anchored := y.anchors[from.Alias]
	if anchored == nil {
		y.refuse(placeholder.position, "point it at something that ends above it", "the alias *%.80s stands inside its own anchor", from.Value)
		y.stopped = true
		return placeholder
	}
	if y.size += anchored.size; y.size > MaxBytes {
		y.refuse(placeholder.position, "use fewer aliases, or pass large data in the saga's input",
			"the file grows by more than %d KiB once its aliases are expanded", MaxBytes>>10)
		y.stopped = true
	}
	return anchored
}

func (y *yamlReader) mapping(from *yaml.Node, n *node) {
	n.kind = mapKind
	var merged []*node
	for i := 0; i+1 < len(from.Content); i += 2 {
		key, value := y.convert(from.Content[i]), y.convert(from.Content[i+1])
		switch {
		case y.stopped:
			return
		case key.kind == listKind || key.kind == mapKind:
			y.refuse(key.position, `an expression is written "${…}", in quotes`, "a key cannot be %s", key.kind)
			n.faulty = true
		case key.text == "<<" && from.Content[i].Style&^yaml.TaggedStyle == 0 && value.kind == listKind:
			merged = append(merged, value.items...)
		case key.text == "<<" && from.Content[i].Style&^yaml.TaggedStyle == 0:
			merged = append(merged, value)
		case from.Style&yaml.FlowStyle != 0 && value.kind == nullKind && value.text == "":
			y.refuse(key.position, "put a space after a colon, and quote text that has a comma", "%.80q has no value", key.text)
			n.faulty = true
		default:
			n.fields = append(n.fields, &field{key.position, key.text, value})
		}
	}
	n.dropRepeats(y.report)
	y.merge(n, merged)
}

// merge adds the fields that n lacks from the maps under its "<<", the first of which wins.
func (y *yamlReader) merge(n *node, sources []*node) {
	if len(sources) == 0 {
		return
	}
	has := map[string]bool{}
	for _, f := range n.fields {
		has[f.key] = true
	}
	for _, source := range sources {
		if source.kind != mapKind {
			y.refuse(n.position, "write <<: *name, for an anchor on a map", "<< cannot merge %s", source.kind)
		}
		n.miskeyed = n.miskeyed || source.miskeyed
		n.faulty = n.faulty || source.faulty || source.kind != mapKind
		for _, f := range source.fields {
			if !has[f.key] {
				has[f.key], n.fields = true, append(n.fields, f)
			}
		}
	}
}

// scalar reads a scalar as YAML 1.2 does, so that no, on and off are text. Numbers keep their digits.
func scalar(from *yaml.Node, n *node) {
	n.kind, n.text = textKind, from.Value
	tagged := from.Style&yaml.TaggedStyle != 0
	if tagged && (from.Tag == "!!str" || from.Tag == "!") || !tagged && from.Style != 0 {
		return
	}
	switch n.text {
	case "", "~", "null", "Null", "NULL":
		n.kind = nullKind
	case "true", "True", "TRUE", "false", "False", "FALSE":
		n.kind = boolKind
	default:
		if jsonNumber.MatchString(n.text) || bareFraction.MatchString(n.text) {
			n.kind = numberKind
		} else if doubtfulNumber.MatchString(n.text) {
			n.doubt = "could be a number or text"
		}
	}
}
