package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/ops/natsflags"
)

const setSync = "put `sync_interval: always` in the jetstream block of every NATS server, and restart them"

// sync asks the servers' monitoring ports if it can, since NATS does not tell clients.
func (e *exam) sync(ctx context.Context) error {
	for _, monitor := range e.monitors {
		switch always, err := syncsAlways(ctx, monitor); {
		case err != nil:
			e.report(Problem, "give the address of the server's `http` port", "%s did not say whether it syncs: %v", natsflags.Redact(monitor), err)
		case always:
			e.report(Fine, "", "%s syncs each write before it acknowledges it", natsflags.Redact(monitor))
		default:
			e.report(Problem, setSync, "%s acknowledges writes before they are on disk, so a power cut loses sagas", natsflags.Redact(monitor))
		}
	}
	if len(e.monitors) > 0 {
		return nil
	}
	if e.store.Layout.Replicas > 1 {
		e.report(Warning, "run this with --monitor and each server's monitoring URL", "a client cannot tell whether a cluster syncs each write")
		return nil
	}
	synced, err := jet.ProbeSync(ctx, e.js, e.ns)
	if err == nil && synced {
		e.report(Fine, "", "by its timing, the server syncs each write")
	} else if err == nil {
		e.report(Warning, setSync+"; --monitor URL tells for certain", "by its timing, the server acknowledges writes before they are on disk")
	}
	return err
}

func syncsAlways(ctx context.Context, monitor string) (bool, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(monitor, "/")+"/jsz", nil)
	if err != nil {
		return false, errors.New("it is no URL")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	var info struct {
		Config *struct {
			SyncAlways bool `json:"sync_always"`
		} `json:"config"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&info) != nil || info.Config == nil {
		return false, fmt.Errorf("it answered %s, with no JetStream settings", response.Status)
	}
	return info.Config.SyncAlways, nil
}
