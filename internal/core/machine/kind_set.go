package machine

// setKind succeeds at once, with a value as its output. That counts as an effect, so that it can have a compensation.
type setKind struct{ effectful }

func (setKind) begin(t *turn, step *Step) error {
	value, err := evalPayload(step.node.Value, t.scope(step), "set")
	if err == nil {
		t.succeed(step, value)
	}
	return err
}
