package machine

// sleepKind pauses.
type sleepKind struct{ basic }

func (sleepKind) begin(t *turn, step *Step) error {
	length, err := t.duration(step, "sleep")
	if err != nil {
		return err
	}
	if length == 0 {
		t.succeed(step, nil)
		return nil
	}
	step.Until = t.now.Add(length)
	t.note(Note{Kind: NoteSleeping, Step: step.Name, Took: length})
	return nil
}
