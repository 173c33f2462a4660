// Package metrics measures a participant for Prometheus.
package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/participant"
)

// Middleware registers the metrics sagajet_participant_messages_total, sagajet_participant_duration_seconds and
// sagajet_participant_in_flight, and returns the middleware that keeps them. Services may share a registry.
func Middleware(registry prometheus.Registerer) (participant.Middleware, error) {
	messages := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "sagajet_participant_messages_total", Help: "Commands, compensations and voids that were handled.",
	}, []string{"service", "action", "phase", "outcome", "finding"})
	duration := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "sagajet_participant_duration_seconds", Help: "Time to handle a message, the guard included.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	}, []string{"service", "action", "phase"})
	inFlight := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "sagajet_participant_in_flight", Help: "Messages that are being handled.",
	}, []string{"service"})
	if err := errors.Join(register(registry, &messages), register(registry, &duration), register(registry, &inFlight)); err != nil {
		return nil, err
	}
	return func(next participant.HandleFunc) participant.HandleFunc {
		return func(ctx context.Context, req *participant.Request) participant.Reply {
			running, began := inFlight.WithLabelValues(req.Service), time.Now()
			running.Inc()
			defer running.Dec()
			reply := next(ctx, req)
			action, finding := req.Action(), ""
			if r := reply.Result; r != nil {
				finding = string(r.Finding)
				if r.Error != nil && r.Error.Code == events.CodeUnknownAction {
					action = "" // a name that is not the service's own would make series without end
				}
			}
			messages.WithLabelValues(req.Service, action, string(req.Phase), reply.Outcome(), finding).Inc()
			duration.WithLabelValues(req.Service, action, string(req.Phase)).Observe(time.Since(began).Seconds())
			return reply
		}
	}, nil
}

// register swaps a collector for the one that the registry has already, if it has.
func register[C prometheus.Collector](registry prometheus.Registerer, collector *C) error {
	err := registry.Register(*collector)
	var taken prometheus.AlreadyRegisteredError
	if errors.As(err, &taken) {
		if existing, ok := taken.ExistingCollector.(C); ok {
			*collector = existing
			return nil
		}
	}
	return err
}
