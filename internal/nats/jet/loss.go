package jet

import (
	"context"
	"maps"

	"github.com/nats-io/nats.go/jetstream"
)

// metaLost, in a consumer's metadata, says that messages were removed before it had read them. The server tells a
// consumer nothing of that.
const metaLost = "sagajet.lost"

// NoteLoss marks a consumer that is about to lose messages. It reports false if the mark was there already.
func NoteLoss(ctx context.Context, js jetstream.JetStream, consumer *jetstream.ConsumerInfo) (bool, error) {
	return setLoss(ctx, js, consumer, "true")
}

// TakeLoss calls tell if a consumer is marked, and then removes the mark.
func TakeLoss(ctx context.Context, js jetstream.JetStream, consumer *jetstream.ConsumerInfo, tell func()) error {
	if consumer.Config.Metadata[metaLost] == "" {
		return nil
	}
	tell()
	_, err := setLoss(ctx, js, consumer, "")
	return err
}

func setLoss(ctx context.Context, js jetstream.JetStream, consumer *jetstream.ConsumerInfo, value string) (changed bool, _ error) {
	config := consumer.Config
	if config.Metadata[metaLost] == value {
		return false, nil
	}
	config.Metadata = map[string]string{}
	maps.Copy(config.Metadata, consumer.Config.Metadata)
	config.Metadata[metaLost] = value
	ctx, cancel := Bounded(ctx)
	defer cancel()
	_, err := js.UpdateConsumer(ctx, consumer.Stream, config)
	return err == nil, err
}
