package main

import (
	"context"
	"slices"
)

const (
	engineSagajet  = "sagajet"
	engineFloor    = "floor"
	engineRestate  = "restate"
	engineDBOS     = "dbos"
	engineTemporal = "temporal"
	engineDTM      = "dtm"
)

var allEngines = []string{engineSagajet, engineFloor, engineDTM, engineRestate, engineDBOS, engineTemporal}

// The variants of sagajet and its floor. The third, guarded, has the KV guard, or on the postgres workload the pgx one.
const (
	variantUnguarded = "unguarded"
	// variantApart is guarded, with the coordinator and NATS in a process each, to tell their memory apart.
	variantApart = "apart"
)

var starters = map[string]func(context.Context, *rig) (runner, error){
	engineSagajet: startSagajet, engineFloor: startFloor,
	engineRestate: startRestate, engineDBOS: startDBOS, engineTemporal: startTemporal, engineDTM: startDTM,
}

// setup is one engine with its settings.
type setup struct {
	Engine, Variant string
	Synced          bool
	// Program is a peer's server. Address and PIDs are those of one that the user runs.
	Program, Address string
	PIDs             []int
}

func (s setup) name() string {
	if s.Variant == "" {
		return s.Engine
	}
	return s.Engine + " (" + s.Variant + ")"
}

// absence says why an engine is not measured.
type absence struct {
	Format int    `json:"format"`
	Engine string `json:"engine"`
	Absent bool   `json:"absent"`
	Reason string `json:"reason"`
}

// setups lists what is both asked for and present.
func (o *options) setups() (present []setup, absent []absence) {
	for _, engine := range o.Engines {
		found, err := o.find(engine)
		if err != nil {
			absent = append(absent, absence{resultFormat, engine, true, err.Error()})
		}
		for _, s := range found {
			if slices.Contains(o.Classes, className(s.Synced)) {
				present = append(present, s)
			}
		}
	}
	return present, absent
}

func className(synced bool) string {
	if synced {
		return "synced"
	}
	return "unsynced"
}

func bothClasses(s setup) []setup {
	synced := s
	synced.Synced = true
	return []setup{synced, s}
}

func (o *options) find(engine string) (found []setup, _ error) {
	if engine != engineSagajet && engine != engineFloor {
		return o.findPeer(engine)
	}
	for _, variant := range o.Variants {
		if engine == engineSagajet || variant != variantApart {
			found = append(found, bothClasses(setup{Engine: engine, Variant: variant})...)
		}
	}
	return found, nil
}
