// Package telemetry makes a coordinator's Prometheus metrics and OpenTelemetry spans.
package telemetry

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/broker"
	"github.com/sagajet/sagajet/internal/core/machine"
	"github.com/sagajet/sagajet/internal/core/plan"
	"github.com/sagajet/sagajet/internal/ops/stall"
)

// Metrics has labels that come only from definitions and from fixed lists, never from ids or from services' codes.
type Metrics struct {
	started, changed, retries, compensations, late *prometheus.CounterVec
	steps, sagas                                   *prometheus.HistogramVec
	ticks                                          *prometheus.CounterVec
	lockWaits, limitWaits                          *prometheus.HistogramVec
	passedOver                                     prometheus.Counter
	partitions                                     prometheus.Gauge
	store                                          *storeGauges
}

// NewMetrics registers the metrics. Stalled is asked at each scrape why sagas are not moving, and must not block.
func NewMetrics(registerer prometheus.Registerer, stalled func() *stall.Stall) (*Metrics, error) {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: "sagajet", Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		buckets := []float64{.005, .025, .1, .25, 1, 2.5, 10, 30, 120, 600, 3600, 86400}
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Namespace: "sagajet", Name: name, Help: help, Buckets: buckets}, labels)
	}
	m := &Metrics{
		started:       counter("sagas_started_total", "Sagas that began.", "name"),
		changed:       counter("saga_changes_total", "Times that a saga entered a status.", "name", "status"),
		retries:       counter("attempts_failed_total", "Attempts that erred or timed out.", "name", "step", "phase", "cause"),
		compensations: counter("compensations_total", "Runs of compensations that ended.", "name", "step", "finding"),
		late:          counter("late_effects_total", "Commands that came late and were refused, or took effect late.", "name", "step", "fate"),
		steps:         histogram("step_duration_seconds", "From a step's start to its outcome, retries included.", "name", "step", "status"),
		sagas:         histogram("saga_duration_seconds", "From a saga's start to its end.", "name", "status"),
		ticks:         counter("schedule_ticks_total", "Ticks of schedules that started a saga, or were missed and skipped.", "name", "fate"),
		lockWaits:     histogram("lock_wait_seconds", "From asking for a lock to getting it."),
		limitWaits:    histogram("limit_wait_seconds", "How long a command waited for a limit.", "action"),
		passedOver: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "sagajet_messages_passed_over_total", Help: "Messages in the journal that were junk, or that no correct party would send.",
		}),
		partitions: prometheus.NewGauge(prometheus.GaugeOpts{Name: "sagajet_partitions_owned", Help: "Partitions that this coordinator runs."}),
		store:      new(storeGauges),
	}
	var err error
	for _, c := range []prometheus.Collector{
		m.started, m.changed, m.retries, m.compensations, m.late, m.steps, m.sagas, m.ticks, m.lockWaits, m.limitWaits, m.passedOver, m.partitions, m.store,
	} {
		err = errors.Join(err, registerer.Register(c))
	}
	for _, kind := range stall.Kinds {
		err = errors.Join(err, registerer.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "sagajet_stalled", Help: "1 while sagas are not moving for this reason.", ConstLabels: prometheus.Labels{"reason": string(kind)},
		}, func() float64 {
			if found := stalled(); found != nil && found.Kind == kind {
				return 1
			}
			return 0
		})))
	}
	return m, err
}

// Owns records how many partitions the coordinator runs.
func (m *Metrics) Owns(partitions int) { m.partitions.Set(float64(partitions)) }

// PassedOver counts a message that is junk.
func (m *Metrics) PassedOver() { m.passedOver.Inc() }

// Ticks counts a schedule's ticks.
func (m *Metrics) Ticks(name string, started, missed int) {
	m.ticks.WithLabelValues(name, "started").Add(float64(started))
	m.ticks.WithLabelValues(name, "missed").Add(float64(missed))
}

// Waited records the wait for a claim that was granted.
func (m *Metrics) Waited(claim *broker.Entry, millis events.Millis) {
	if seconds := float64(millis) / 1000; claim.Action != "" {
		m.limitWaits.WithLabelValues(claim.Action).Observe(seconds)
	} else {
		m.lockWaits.WithLabelValues().Observe(seconds)
	}
}

// Applied counts what a saga did.
func (m *Metrics) Applied(s *machine.State, notes []machine.Note) {
	for i := range notes {
		switch n := &notes[i]; n.Kind {
		case machine.NoteSagaStarted:
			m.started.WithLabelValues(s.Name).Inc()
		case machine.NoteStatus:
			if m.changed.WithLabelValues(s.Name, n.Why).Inc(); events.Status(n.Why).Ended() {
				m.sagas.WithLabelValues(s.Name, n.Why).Observe(float64(s.Updated-s.Created) / 1000)
			}
		case machine.NoteStepEnded:
			if n.Node.Kind == plan.Do && n.Status != machine.Skipped {
				m.steps.WithLabelValues(s.Name, n.Node.Name, string(n.Status)).Observe(n.Took.Seconds())
			}
		case machine.NoteAttemptFailed:
			m.retries.WithLabelValues(s.Name, n.Node.Name, string(n.Phase), cause(n.Error.Code)).Inc()
		case machine.NoteUndoFailed:
			m.compensations.WithLabelValues(s.Name, n.Node.Name, "failed").Inc()
		case machine.NoteUndoEnded:
			if m.compensations.WithLabelValues(s.Name, n.Node.Name, string(n.Finding)).Inc(); n.Late {
				m.late.WithLabelValues(s.Name, n.Node.Name, "undone").Inc()
			}
		case machine.NoteLateSuccess:
			m.late.WithLabelValues(s.Name, n.Node.Name, "landed").Inc()
		case machine.NoteLateCommandRefused:
			m.late.WithLabelValues(s.Name, n.Node.Name, "refused").Inc()
		case machine.NoteStray:
			m.PassedOver()
		}
	}
}

func cause(code string) string {
	if code == events.CodeTimeout || code == events.CodeUnavailable || code == events.CodeUnknownAction {
		return code
	}
	return events.CodeError
}
