package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	dtmSubmit = "/dtmgimp.Dtm/Submit"
	// dtmPatience, in seconds, keeps DTM from timing out or repeating a call that is only queued.
	dtmPatience = 120
	// A fixed window spares gRPC its probes of the bandwidth.
	grpcWindow  = 4 << 20
	grpcWorkers = 256
	dtmDecline  = "declined by the benchmark"
)

// The field numbers of a submission, and of its options.
const (
	dtmFieldID, dtmFieldType, dtmFieldOptions, dtmFieldPayload, dtmFieldSteps protowire.Number = 1, 2, 3, 5, 7
	dtmOptionWait, dtmOptionRetry, dtmOptionTimeout                           protowire.Number = 1, 3, 6
)

// rawCodec passes messages as the bytes that they are.
type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return v.([]byte), nil }
func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = data
	return nil
}

func startDTM(_ context.Context, r *rig) (runner, error) {
	r.engine = r.Setup.PIDs
	if err := listening(r.Setup.Address); err != nil {
		return nil, fmt.Errorf("reaching DTM: %w", err)
	}
	steps, err := r.serveDTMSteps()
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient("passthrough:///"+r.Setup.Address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{})), grpc.WithInitialWindowSize(grpcWindow), grpc.WithInitialConnWindowSize(grpcWindow))
	if err != nil {
		return nil, err
	}
	var underWay sync.WaitGroup
	// DTM outlives the driver, and would go on calling it for ever about a saga that was left.
	r.onStop(underWay.Wait)
	return func(ctx context.Context, o order) error {
		ended := make(chan error, 1)
		underWay.Go(func() { ended <- submitToDTM(conn, steps, o) })
		select {
		case err := <-ended:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}, nil
}

func submitToDTM(conn *grpc.ClientConn, steps []byte, o order) error {
	payload, err := json.Marshal(o)
	if err != nil {
		return err
	}
	var options, request []byte
	for _, option := range [...]struct {
		field protowire.Number
		value uint64
	}{{dtmOptionWait, 1}, {dtmOptionRetry, dtmPatience}, {dtmOptionTimeout, dtmPatience}} {
		options = protowire.AppendVarint(protowire.AppendTag(options, option.field, protowire.VarintType), option.value)
	}
	add := func(field protowire.Number, value []byte) {
		request = protowire.AppendBytes(protowire.AppendTag(request, field, protowire.BytesType), value)
	}
	add(dtmFieldID, []byte(o.id()))
	add(dtmFieldType, []byte("saga"))
	add(dtmFieldOptions, options)
	for range stepCount {
		add(dtmFieldPayload, payload)
	}
	add(dtmFieldSteps, steps)
	ctx, cancel := context.WithTimeout(context.Background(), dtmPatience*time.Second)
	defer cancel()
	err = conn.Invoke(ctx, dtmSubmit, request, new([]byte))
	if err != nil && (status.Code(err) != codes.Aborted || !strings.Contains(err.Error(), dtmDecline)) {
		return err
	}
	return o.checkEnd(err == nil)
}

// serveDTMSteps returns the list of their addresses, as DTM wants it.
func (h *handlers) serveDTMSteps() ([]byte, error) {
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	service := grpc.ServiceDesc{ServiceName: "b"}
	offer := func(name string, handle func(context.Context, order) error) (url string) {
		service.Methods = append(service.Methods, grpc.MethodDesc{MethodName: name, Handler: grpcHandler(handle)})
		return listener.Addr().String() + "/" + service.ServiceName + "/" + name
	}
	var steps []map[string]string
	for step := range stepCount {
		urls := map[string]string{"action": offer(stepName(step), func(ctx context.Context, o order) error {
			accepted, err := h.do(ctx, o, step)
			if err == nil && !accepted {
				return status.Error(codes.Aborted, dtmDecline)
			}
			return err
		})}
		if step != lastStep {
			urls["compensate"] = offer(undoName(step), func(context.Context, order) error { h.undo(step); return nil })
		}
		steps = append(steps, urls)
	}
	server := grpc.NewServer(grpc.ForceServerCodec(rawCodec{}), grpc.NumStreamWorkers(grpcWorkers),
		grpc.InitialWindowSize(grpcWindow), grpc.InitialConnWindowSize(grpcWindow))
	server.RegisterService(&service, nil)
	go server.Serve(listener) //nolint:errcheck // it ends with the driver, and an earlier failure fails the run
	return json.Marshal(steps)
}

func grpcHandler(handle func(context.Context, order) error) grpc.MethodHandler {
	return func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		var payload []byte
		if err := decode(&payload); err != nil {
			return nil, err
		}
		var o order
		if err := json.Unmarshal(payload, &o); err != nil {
			return nil, err
		}
		return []byte{}, handle(ctx, o)
	}
}
