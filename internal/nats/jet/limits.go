package jet

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrLimit says that a limit of the server, the account or a stream is in the way. The error's text names the setting.
var ErrLimit = errors.New("a limit in NATS is too low")

// The server's error codes for its limits.
const (
	codeMaxConsumers      = 10026
	codeMaxStreams        = 10027
	codeNoTier            = 10120
	codeMaxAckPending     = 10121
	codeMaxStreamBytes    = 10122
	codeInactiveThreshold = 10153
)

var limitRemedies = map[jetstream.ErrorCode]string{
	codeMaxConsumers:      "raise max_consumers of the account or the stream",
	codeMaxStreams:        "raise the account's max_streams",
	codeNoTier:            "the account has no tier for that many replicas: ask for a tier's number with --replicas",
	codeMaxAckPending:     "raise max_ack_pending of the server, the account or the stream",
	codeMaxStreamBytes:    "raise the account's disk_max_stream_bytes, or lower the max bytes",
	codeInactiveThreshold: "unset the stream's consumer_limits.inactive_threshold",
	codeStorageExceeded:   "give it more storage (the server's max_file_store, or the account's max_file), or lower the max bytes",
	codeAccountExceeded:   "raise the account's max_file, or lower the max bytes",
}

// NameLimit turns the server's refusal for a limit into an ErrLimit. It returns any other error as it is.
func NameLimit(err error) error {
	var api *jetstream.APIError
	if errors.As(err, &api) && limitRemedies[api.ErrorCode] != "" {
		return fmt.Errorf("%w: %s: %w", ErrLimit, limitRemedies[api.ErrorCode], err)
	}
	return err
}

// createConsumer makes a consumer within the limits that it can live with, and names any other.
func createConsumer(ctx context.Context, stream jetstream.Stream, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	for {
		consumer, err := stream.CreateConsumer(ctx, config)
		replicas, allowed := stream.CachedInfo().Config.Replicas, allowedAckPending(err)
		switch {
		case allowed > 0 && allowed < config.MaxAckPending:
			config.MaxAckPending = allowed
		case hasCode(err, codeNoTier) && config.Replicas != replicas:
			config.Replicas = replicas // the account has a tier for the stream, at least
		default:
			return consumer, NameLimit(err)
		}
	}
}

// allowedAckPending returns the limit that ends a refusal's text, or zero. A client has no other way to learn the server's.
func allowedAckPending(err error) int {
	var api *jetstream.APIError
	if !errors.As(err, &api) || api.ErrorCode != codeMaxAckPending {
		return 0
	}
	limit, _ := strconv.Atoi(api.Description[strings.LastIndexByte(api.Description, ' ')+1:])
	return limit
}

// usualPullBytes is far below the 64 MB that a server queues for a client before it drops the connection.
const usualPullBytes = 4 << 20

// PullBytes returns the most that one pull should ask for. The largest message fits in it.
func PullBytes(conn *nats.Conn) int {
	const envelope = 64 << 10
	return max(usualPullBytes, int(conn.MaxPayload())+envelope)
}

// FitPull lowers a pull's size to what a consumer allows.
func FitPull(config jetstream.ConsumerConfig, messages, bytes int) (int, int) {
	if config.MaxRequestBatch > 0 {
		messages = min(messages, config.MaxRequestBatch)
	}
	if config.MaxRequestMaxBytes > 0 {
		bytes = min(bytes, config.MaxRequestMaxBytes)
	}
	return messages, bytes
}

// pullOptions are those of an iterator that fetches up to so many messages and bytes ahead, and notices a silent server.
func pullOptions(consumer jetstream.Consumer, messages, bytes int) []jetstream.PullMessagesOpt {
	options := []jetstream.PullMessagesOpt{jetstream.PullHeartbeat(heartbeat), jetstream.WithMessagesErrOnMissingHeartbeat(true)}
	messages, bytes = FitPull(consumer.CachedInfo().Config, messages, bytes)
	if messages == 1 {
		return append(options, jetstream.PullMaxMessages(1))
	}
	// One pull at a time. A pull with a limit in bytes ends with a status message, for which nats.go keeps no room, so
	// pulls that overlap would overflow its buffer.
	return append(options, jetstream.PullMaxMessagesWithBytesLimit(messages, bytes), jetstream.PullThresholdMessages(1))
}
