package jet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/events"
)

// The defaults of Settings, and its limit.
const (
	DefaultPartitions = 8
	MaxPartitions     = 256
	DefaultMaxBytes   = 4 << 30
	metaMaxBytes      = 256 << 20
)

// Settings shape a new installation. A zero field means the default, or whatever an existing installation has.
type Settings struct {
	Partitions int
	Replicas   int
	// MaxBytes is the size limit of the journal, and that of the state bucket.
	MaxBytes int64
}

// Provision makes whatever is missing of an installation. If what exists is unsafe or disagrees with the settings,
// it refuses, and changes nothing.
func Provision(ctx context.Context, js jetstream.JetStream, ns events.Namespace, s Settings) error {
	if err := errors.Join(ns.Check(), s.Check(), checkServer(js.Conn().ConnectedServerVersion())); err != nil {
		return Permanent(err)
	}
	existing := map[string]*jetstream.StreamInfo{}
	for _, name := range []string{JournalName(ns), BucketStream(StateBucket(ns)), BucketStream(MetaBucket(ns))} {
		info, err := StreamInfo(ctx, js, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		if err := cmp.Or(refuseUnsafe(info.Config), s.agreesWith(info.Config)); err != nil {
			return err
		}
		existing[name] = info
	}
	journal, state := existing[JournalName(ns)], existing[BucketStream(StateBucket(ns))]
	if journal == nil && state != nil && state.State.Msgs > 0 {
		return Permanent(fmt.Errorf("the journal is behind the state: stream %s is missing, but %s holds sagas: "+
			"restore the journal from the same backup as the state", JournalName(ns), state.Config.Name))
	}
	if journal != nil && len(existing) < 3 {
		return Permanent(fmt.Errorf("stream %s exists, but its bucket %s or %s is missing: restore all three from one backup",
			journal.Config.Name, StateBucket(ns), MetaBucket(ns)))
	}
	if err := CheckAlone(ctx, js, ns); err != nil || journal != nil {
		return err
	}
	return create(ctx, js, ns, s)
}

// create makes the journal last, since its presence tells everyone that the installation is whole.
func create(ctx context.Context, js jetstream.JetStream, ns events.Namespace, s Settings) error {
	replicas, size := cmp.Or(s.Replicas, 1), cmp.Or(s.MaxBytes, DefaultMaxBytes)
	journal := streamConfig(JournalName(ns), replicas, size)
	for _, class := range []string{"in.>", "cmd.>", "event.>", "early"} {
		journal.Subjects = append(journal.Subjects, ns.Prefix()+class)
	}
	journal.Metadata = map[string]string{
		metaLayout:     strconv.Itoa(layoutVersion),
		metaPartitions: strconv.Itoa(cmp.Or(s.Partitions, DefaultPartitions)),
	}
	for _, config := range []jetstream.StreamConfig{
		bucketConfig(MetaBucket(ns), replicas, min(size, metaMaxBytes)), bucketConfig(StateBucket(ns), replicas, size),
	} {
		if err := createStream(ctx, js, config); err != nil {
			return err
		}
	}
	synced, err := ProbeSync(ctx, js, ns)
	if err != nil {
		return err
	}
	journal.Metadata[metaGroupCommits] = strconv.FormatBool(synced)
	return createStream(ctx, js, journal)
}

func createStream(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) error {
	_, err := js.CreateStream(ctx, config)
	const codeReplicasUnsupported = 10074
	switch {
	case err == nil || errors.Is(err, jetstream.ErrStreamNameAlreadyInUse):
		return nil
	case errors.Is(NameLimit(err), ErrLimit):
		return Permanent(fmt.Errorf("the server cannot reserve %d MiB for stream %s, with %d replicas: %w",
			config.MaxBytes>>20, config.Name, config.Replicas, NameLimit(err)))
	case hasCode(err, codeReplicasUnsupported):
		return Permanent(fmt.Errorf("%d replicas need a cluster of that many servers: %w", config.Replicas, err))
	}
	return fmt.Errorf("creating stream %s: %w", config.Name, err)
}

// CreateBucket makes a bucket, with the journal's replicas, unless it exists. A maxAge above zero expires its keys.
func (b *Bus) CreateBucket(ctx context.Context, name string, maxBytes int64, maxAge time.Duration) error {
	config := bucketConfig(name, b.Layout.Replicas, maxBytes)
	config.MaxAge = maxAge
	return createStream(ctx, b.JS, config)
}

func streamConfig(name string, replicas int, maxBytes int64) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: name, Replicas: replicas, MaxBytes: maxBytes, Storage: jetstream.FileStorage,
		Discard: jetstream.DiscardNew, AllowAtomicPublish: true,
	}
}

// bucketConfig goes through the stream API because the KV API always lets replicas answer reads.
func bucketConfig(name string, replicas int, maxBytes int64) jetstream.StreamConfig {
	config := streamConfig(BucketStream(name), replicas, maxBytes)
	config.Subjects = []string{"$KV." + name + ".>"}
	config.MaxMsgsPerSubject = 1
	return config
}

// Check reports a setting that is out of range.
func (s Settings) Check() error {
	const minBytes = 1 << 20
	switch {
	case s.Partitions < 0 || s.Partitions > MaxPartitions:
		return fmt.Errorf("partitions is %d, and must be 1 to %d", s.Partitions, MaxPartitions)
	case s.Replicas < 0 || s.Replicas > 5:
		return fmt.Errorf("replicas is %d, and must be 1 to 5", s.Replicas)
	case s.MaxBytes != 0 && s.MaxBytes < minBytes:
		return fmt.Errorf("max bytes is %d, and must be at least 1 MiB", s.MaxBytes)
	}
	return nil
}

func (s Settings) agreesWith(config jetstream.StreamConfig) error {
	if s.Replicas > 0 && s.Replicas != config.Replicas {
		return Permanent(fmt.Errorf("stream %s has %d replicas, not %d: change it with `nats stream edit --replicas`, or ask for %d",
			config.Name, config.Replicas, s.Replicas, config.Replicas))
	}
	if strings.HasPrefix(config.Name, "KV_") {
		return nil
	}
	layout, err := readLayout(config)
	if err == nil && s.Partitions > 0 && s.Partitions != layout.Partitions {
		return Permanent(fmt.Errorf("the installation has %d partitions, not %d, and the count cannot change: ask for %d, or use a new namespace",
			layout.Partitions, s.Partitions, layout.Partitions))
	}
	return err
}

// oldestServer is the first NATS release with atomic batches.
var oldestServer = []int{2, 12}

func checkServer(version string) error {
	var major, minor int
	if n, _ := fmt.Sscanf(version, "%d.%d", &major, &minor); n == 2 && slices.Compare([]int{major, minor}, oldestServer) < 0 {
		return fmt.Errorf("the NATS server is version %s, and sagajet needs %d.%d or later", version, oldestServer[0], oldestServer[1])
	}
	return nil
}
