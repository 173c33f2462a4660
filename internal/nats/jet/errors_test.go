package jet

import (
	"errors"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

func TestOnlyAStoreWithNoRoomIsCalledFull(t *testing.T) {
	for cause, want := range map[error]error{
		server.ErrMaxBytes: ErrFull, server.ErrMaxMsgs: ErrFull, errors.New("write 1.blk: no space left on device"): ErrFull,
		server.ErrStoreClosed: ErrNoAnswer, errors.New("sync 1.blk: input/output error"): ErrNoAnswer,
	} {
		sent := server.NewJSStreamStoreFailedError(cause)
		if got := translate(&jetstream.APIError{ErrorCode: jetstream.ErrorCode(sent.ErrCode), Description: sent.Description}); !errors.Is(got, want) {
			t.Errorf("%v became %v", cause, got)
		}
	}
}
