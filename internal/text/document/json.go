package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"unicode/utf8"
)

// blankJSONExtras puts spaces in the place of comments and trailing commas, which editors allow in JSON.
func blankJSONExtras(text []byte) []byte {
	out := bytes.Clone(text)
	comma, unclosed := -1, false
	for i := 0; i < len(out); i++ {
		rest, length := out[i:], 0
		switch {
		case rest[0] == '"':
			for i++; i < len(out) && out[i] != '"'; i++ {
				if out[i] == '\\' {
					i++
				}
			}
			comma = -1
		case bytes.HasPrefix(rest, []byte("//")):
			line, _, _ := bytes.Cut(rest, []byte("\n"))
			length = len(line)
		case !unclosed && bytes.HasPrefix(rest, []byte("/*")):
			end := bytes.Index(rest[2:], []byte("*/"))
			if unclosed = end < 0; !unclosed {
				length = end + len("/**/")
			}
		case rest[0] == ',':
			comma = i
		case (rest[0] == '}' || rest[0] == ']') && comma >= 0:
			out[comma], comma = ' ', -1
		case rest[0] > ' ':
			comma = -1
		}
		for j := range length {
			if rest[j] != '\n' {
				rest[j] = ' '
			}
		}
	}
	return out
}

// jsonFault returns what keeps text from being one or more JSON values.
func jsonFault(text []byte) error {
	for dec := json.NewDecoder(bytes.NewReader(text)); ; {
		if err := dec.Decode(new(json.RawMessage)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

type jsonReader struct {
	*Report
	text []byte
	dec  *json.Decoder
	// at is the position of text[offset].
	at     Position
	offset int
}

func readJSON(r *Report, text []byte) []*Node {
	if !fewEntries(r, text, maxJSONEntries) {
		return nil
	}
	j := &jsonReader{Report: r, text: text, dec: json.NewDecoder(bytes.NewReader(text)), at: Position{1, 1}}
	j.dec.UseNumber()
	if err := jsonFault(text); err != nil {
		if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
			r.Refuse(j.advance(int(syntax.Offset)-1), "look for a missing comma, quote or bracket", "this is not JSON: %v", err)
		} else {
			r.Refuse(j.advance(len(bytes.TrimRight(text, " \t\n"))), "look for a missing quote or bracket", "the JSON ends too early")
		}
		return nil
	}
	var trees []*Node
	for j.dec.More() {
		if tree := j.value(); shallow(r, tree) {
			trees = append(trees, tree)
		}
	}
	return trees
}

func (j *jsonReader) advance(offset int) Position {
	for ; j.offset < min(offset, len(j.text)); j.offset++ {
		if c := j.text[j.offset]; c == '\n' {
			j.at = Position{j.at.Line + 1, 1}
		} else if utf8.RuneStart(c) {
			j.at.Column++
		}
	}
	return j.at
}

// value reads the next value of a text that is known to be JSON.
func (j *jsonReader) value() *Node {
	next := bytes.TrimLeft(j.text[j.dec.InputOffset():], " \t\n,:")
	n := &Node{Position: j.advance(len(j.text) - len(next)), Kind: Null, Text: "null"}
	token, _ := j.dec.Token()
	switch v := token.(type) {
	case string:
		n.Kind, n.Text = Text, v
	case json.Number:
		n.Kind, n.Text = Number, v.String()
	case bool:
		n.Kind, n.Text = Bool, strconv.FormatBool(v)
	case json.Delim:
		if n.Kind, n.Text = List, ""; v == '{' {
			n.Kind = Map
		}
		for j.dec.More() {
			if first := j.value(); n.Kind == List {
				n.Items = append(n.Items, first)
			} else {
				n.Fields = append(n.Fields, &Field{first.Position, first.Text, j.value()})
			}
		}
		_, _ = j.dec.Token()
		n.dropRepeats(j.Report)
	}
	return n.measure()
}
