package document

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
	*Report
	anchors map[*yaml.Node]*Node
	// size counts the bytes that aliases stand for. Past the limit, reading stops.
	size    int
	stopped bool
}

func readYAML(r *Report, text []byte) []*Node {
	if !fewEntries(r, text, maxYAMLEntries) {
		return nil
	}
	y := &yamlReader{Report: r, anchors: map[*yaml.Node]*Node{}}
	var trees []*Node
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

func refuseYAML(r *Report, text []byte, err error) {
	at, from, cause := Position{1, 1}, 1, err.Error()
	if fault := (*yaml.LoadError)(nil); errors.As(err, &fault) {
		at, cause = Position{fault.Mark.Line, fault.Mark.Column}, strings.TrimSpace(fault.Message+" "+fault.ContextMsg)
		if at.Line == 0 {
			at = Position{1 + bytes.Count(text[:min(fault.Mark.Index, len(text))], []byte("\n")), 1}
		}
		// An open quote, or a key with no colon, is noticed only further on.
		if from = at.Line; fault.Stage == yaml.ScannerStage && fault.ContextMark.Line > 0 && !strings.Contains(cause, "tab") {
			at = Position{fault.ContextMark.Line, fault.ContextMark.Column}
			from = at.Line
		}
	}
	lines := bytes.Split(bytes.TrimRight(text, "\n"), []byte("\n"))
	at.Line = min(at.Line, len(lines))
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
		at = Position{1 + bytes.Count(text[:noBreak[1]], []byte("\n")), 1}
		hint = "the line has a no-break space; type an ordinary one"
	case strings.Contains(line, "${"):
		hint = `quote the whole value, as in "${…}": YAML has its own use for braces, commas and colons`
	}
	r.Refuse(at, hint, "this is not YAML: %.200s", cause)
}

func (y *yamlReader) convert(from *yaml.Node) *Node {
	n := &Node{Position: Position{from.Line, from.Column}, Kind: Null}
	switch {
	case y.stopped:
		return n
	case from.Kind == yaml.AliasNode:
		return y.alias(from, n)
	case from.Kind == yaml.SequenceNode:
		n.Kind = List
		for _, item := range from.Content {
			n.Items = append(n.Items, y.convert(item))
		}
	case from.Kind == yaml.MappingNode:
		y.mapping(from, n)
	default:
		scalar(from, n)
	}
	if from.Style&yaml.TaggedStyle != 0 && !knownTag(from.Tag, n.Kind) {
		y.Refuse(n.Position, "leave it out, or quote text that begins with !", "the tag %.40q cannot be used here", from.Tag)
		n.Faulty = true
	}
	if n.measure(); from.Anchor != "" {
		y.anchors[from] = n
	}
	y.stopped = y.stopped || !shallow(y.Report, n)
	return n
}

func knownTag(tag string, kind Kind) bool {
	return tag == "!" || kind == map[string]Kind{
		"!!str": Text, "!!timestamp": Text, "!!int": Number, "!!float": Number, "!!bool": Bool,
		"!!null": Null, "!!seq": List, "!!map": Map, "!!merge": Text,
	}[tag]
}

func (y *yamlReader) alias(from *yaml.Node, placeholder *Node) *Node {
	anchored := y.anchors[from.Alias]
	if anchored == nil {
		y.Refuse(placeholder.Position, "point it at something that ends above it", "the alias *%.80s stands inside its own anchor", from.Value)
		y.stopped = true
		return placeholder
	}
	if y.size += anchored.Size; y.size > MaxBytes {
		y.Refuse(placeholder.Position, "use fewer aliases, or pass large data in the saga's input",
			"the file grows by more than %d KiB once its aliases are expanded", MaxBytes>>10)
		y.stopped = true
	}
	return anchored
}

func (y *yamlReader) mapping(from *yaml.Node, n *Node) {
	n.Kind = Map
	var merged []*Node
	for i := 0; i+1 < len(from.Content); i += 2 {
		key, value := y.convert(from.Content[i]), y.convert(from.Content[i+1])
		switch {
		case y.stopped:
			return
		case key.Kind == List || key.Kind == Map:
			y.Refuse(key.Position, `an expression is written "${…}", in quotes`, "a key cannot be %s", key.Kind)
			n.Faulty = true
		case key.Text == "<<" && from.Content[i].Style&^yaml.TaggedStyle == 0 && value.Kind == List:
			merged = append(merged, value.Items...)
		case key.Text == "<<" && from.Content[i].Style&^yaml.TaggedStyle == 0:
			merged = append(merged, value)
		case from.Style&yaml.FlowStyle != 0 && value.Kind == Null && value.Text == "":
			y.Refuse(key.Position, "put a space after a colon, and quote text that has a comma", "%.80q has no value", key.Text)
			n.Faulty = true
		default:
			n.Fields = append(n.Fields, &Field{key.Position, key.Text, value})
		}
	}
	n.dropRepeats(y.Report)
	y.merge(n, merged)
}

// merge adds the fields that n lacks from the maps under its "<<", the first of which wins.
func (y *yamlReader) merge(n *Node, sources []*Node) {
	if len(sources) == 0 {
		return
	}
	has := map[string]bool{}
	for _, f := range n.Fields {
		has[f.Key] = true
	}
	for _, source := range sources {
		if source.Kind != Map {
			y.Refuse(n.Position, "write <<: *name, for an anchor on a map", "<< cannot merge %s", source.Kind)
		}
		n.miskeyed = n.miskeyed || source.miskeyed
		n.Faulty = n.Faulty || source.Faulty || source.Kind != Map
		for _, f := range source.Fields {
			if !has[f.Key] {
				has[f.Key], n.Fields = true, append(n.Fields, f)
			}
		}
	}
}

// scalar reads a scalar as YAML 1.2 does, so that no, on and off are text. Numbers keep their digits.
func scalar(from *yaml.Node, n *Node) {
	n.Kind, n.Text = Text, from.Value
	tagged := from.Style&yaml.TaggedStyle != 0
	if tagged && (from.Tag == "!!str" || from.Tag == "!") || !tagged && from.Style != 0 {
		return
	}
	switch n.Text {
	case "", "~", "null", "Null", "NULL":
		n.Kind = Null
	case "true", "True", "TRUE", "false", "False", "FALSE":
		n.Kind = Bool
	default:
		if jsonNumber.MatchString(n.Text) || bareFraction.MatchString(n.Text) {
			n.Kind = Number
		} else if doubtfulNumber.MatchString(n.Text) {
			n.doubt = "could be a number or text"
		}
	}
}
