package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/sagajet/sagajet/events"
	"github.com/sagajet/sagajet/internal/core/record"
	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/text/jsonx"
)

// A process carries the definitions that it was started with. It says so in one small list, which names the set of
// versions that it has by a hash. A set is stored once, under "carried.<hash>".
const (
	carriersKey    = "carriers"
	carriedPrefix  = "carried."
	carriersFormat = 1
	// CarrierRenewal is how often a process renews its entry. It is gone when that is older than carrierLife.
	CarrierRenewal = time.Second
	carrierLife    = 4 * time.Second
)

type carrierList struct {
	Format    int                     `json:"format"`
	Processes map[string]carrierEntry `json:"processes"`
}

type carrierEntry struct {
	Set  string        `json:"set"`
	Seen events.Millis `json:"seen"`
}

type carriedSet struct {
	Format   int               `json:"format"`
	Versions map[string]string `json:"versions"`
}

// Carrier is a live process, with the version that it has of each name.
type Carrier struct {
	Versions map[string]string
	Seen     time.Time
}

// StoreCarried stores a set of versions, by name, and returns what RenewCarrier takes.
func (s *Store) StoreCarried(ctx context.Context, versions map[string]string) (set string, _ error) {
	if len(versions) == 0 {
		return "", nil
	}
	value, _ := json.Marshal(carriedSet{carriersFormat, versions}) // text and a number
	sum := sha256.Sum256(value)
	set = hex.EncodeToString(sum[:12])
	_, err := s.Meta.Put(ctx, carriedPrefix+set, value)
	return set, err
}

// RenewCarrier says that a process carries a set. With an empty one, it says that the process carries nothing.
func (s *Store) RenewCarrier(ctx context.Context, id, set string) error {
	for {
		list, entry, extras, err := s.readCarriers(ctx)
		if _, listed := list.Processes[id]; err != nil || (set == "" && !listed) {
			return err
		}
		list.Processes[id] = carrierEntry{set, events.At(s.Now())}
		if set == "" {
			delete(list.Processes, id)
		}
		value, _ := json.Marshal(list) // text and numbers
		if _, err = s.Meta.Swap(ctx, carriersKey, extras.Into(value), entry.Revision); !errors.Is(err, jet.ErrConflict) {
			return err
		}
	}
}

// readCarriers leaves out the processes that are gone. A damaged list is as good as an empty one.
func (s *Store) readCarriers(ctx context.Context) (list carrierList, entry jet.Entry, extras *jsonx.Extras, err error) {
	if entry, err = s.Meta.Get(ctx, carriersKey); err != nil {
		return list, entry, nil, err
	}
	extras, damage := jsonx.UnmarshalKeeping(entry.Value, &list)
	if list.Format > carriersFormat {
		return list, entry, nil, fmt.Errorf("the list of the processes that carry definitions was %w", record.ErrNewer)
	}
	if damage != nil || list.Processes == nil {
		list = carrierList{carriersFormat, map[string]carrierEntry{}}
	}
	now := events.At(s.Now())
	maps.DeleteFunc(list.Processes, func(_ string, e carrierEntry) bool { return e.Seen.Add(carrierLife) < now })
	return list, entry, extras, nil
}

// Carriers returns the live processes that carry definitions, by id.
func (s *Store) Carriers(ctx context.Context) (map[string]Carrier, error) {
	list, _, _, err := s.readCarriers(ctx)
	if err != nil {
		return nil, err
	}
	carriers, sets := map[string]Carrier{}, map[string]*carriedSet{}
	for id, e := range list.Processes {
		if sets[e.Set] == nil {
			sets[e.Set] = new(carriedSet)
			entry, err := s.Meta.Get(ctx, carriedPrefix+e.Set)
			if err == nil {
				err = readVersioned(entry, sets[e.Set], &sets[e.Set].Format, carriersFormat)
			}
			if err != nil {
				return nil, err
			}
		}
		carriers[id] = Carrier{sets[e.Set].Versions, e.Seen.Time()}
	}
	return carriers, nil
}
