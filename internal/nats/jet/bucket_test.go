package jet_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sagajet/sagajet/internal/nats/jet"
	"github.com/sagajet/sagajet/internal/testkit/natstest"
)

// clusteredBucket is on a real server, behind a relay that loses reads, and answers deletes as a cluster does a repeated one.
func clusteredBucket(t *testing.T) *jet.Bucket {
	js := natstest.Server(t).JetStream()
	natstest.Bus(t, js)
	_, err := js.Conn().Subscribe("relay.>", func(msg *nats.Msg) {
		switch api := strings.TrimPrefix(msg.Subject, "relay."); {
		case strings.HasPrefix(api, "STREAM.MSG.GET."):
		case strings.HasPrefix(api, "STREAM.MSG.DELETE."):
			_ = msg.Respond(fmt.Appendf(nil, `{"error": {"code": 400, "err_code": %d, "description": "sequence 7 not found"}}`, server.JSSequenceNotFoundErrF))
		default:
			_ = js.Conn().PublishRequest(jetstream.DefaultAPIPrefix+api, msg.Reply, msg.Data)
		}
	})
	relayed, prefixErr := jetstream.NewWithAPIPrefix(js.Conn(), "relay")
	if err := errors.Join(err, prefixErr); err != nil {
		t.Fatal(err)
	}
	bucket, err := (&jet.Bus{JS: relayed}).OpenBucket(t.Context(), jet.StateBucket(""))
	if err != nil {
		t.Fatal(err)
	}
	return bucket
}

func TestALostReadEndsBeforeItsCallersDistantDeadline(t *testing.T) {
	t.Parallel()
	ctx := natstest.Context(t)
	if _, err := clusteredBucket(t).Get(ctx, "key"); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
		t.Errorf("the read gave %v, and the caller's context %v", err, ctx.Err())
	}
}

func TestDeletingWhatIsGoneSucceedsOnACluster(t *testing.T) {
	t.Parallel()
	if err := clusteredBucket(t).Delete(t.Context(), 7); err != nil {
		t.Error(err)
	}
}
