package sagajet

import (
	"reflect"

	"github.com/sagajet/sagajet/saga"
)

// Emit adds a step that publishes a CloudEvent.
func (f *Flow) Emit(subject, eventType string, data Operand, options ...Option) {
	f.add(saga.Step{Emit: &saga.Emit{Subject: subject, Type: eventType}, With: f.data(eventType, data)}, "emit", options)
}

// UndoByEvent compensates a step by publishing a CloudEvent, in place of its action's Undo. With nil data, the event has
// the fields key, input, output and cause. It takes the options [Source] and [Attribute].
func UndoByEvent(subject, eventType string, data Operand, options ...Option) Option {
	return func(f *Flow, s *saga.Step) {
		event := f.configure(saga.Step{Emit: &saga.Emit{Subject: subject, Type: eventType}}, options)
		if !reflect.DeepEqual(event, saga.Step{Emit: event.Emit}) {
			f.mistake("UndoByEvent", "give its other settings with Compensate", "it takes only the options Source and Attribute")
		}
		if s.Compensate == nil {
			s.Compensate = new(saga.Compensation)
		}
		s.Compensate.Do, s.Compensate.Emit = "", event.Emit
		if data != nil {
			s.Compensate.With = f.use(eventType, data.operand().allItemsRead())
		}
	}
}

// Source gives an event's source.
func Source(source Value[string]) Option {
	return func(f *Flow, s *saga.Step) { f.eventOf(s, "Source").Source = f.use("Source", source) }
}

// Attribute gives an event a further attribute, such as "subject" or "correlationid".
func Attribute(name string, value Operand) Option {
	return func(f *Flow, s *saga.Step) {
		event := f.eventOf(s, "Attribute")
		attributes, _ := event.Attributes.(map[string]any)
		if attributes == nil {
			attributes = map[string]any{}
		}
		attributes[name], event.Attributes = f.use("Attribute "+name, value), attributes
	}
}

func (f *Flow) eventOf(s *saga.Step, option string) *saga.Emit {
	if s.Emit == nil {
		f.mistake(option, "leave it out", "it goes only with Emit and UndoByEvent")
		return new(saga.Emit)
	}
	return s.Emit
}
