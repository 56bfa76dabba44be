package rpc

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	pb "github.com/natron-fleet/natron/proto"
)

// MaxMessage is the most that a request or an answer may hold. It is under the 64 MiB that the
// server and the client each buffer for one reader.
const MaxMessage = 48 << 20

// MaxParts is room for all the messages that answer one Call. Given to nats.SyncQueueLen, it spares
// a connection that only calls the 512 KiB which nats.go would allocate for each request.
const MaxParts = 2 * MaxMessage / partSize

const (
	partSize = 960 << 10
	// headerRoom is kept free in a request that goes whole.
	headerRoom = 32 << 10
	// kindHeader marks any message but a whole or final part.
	kindHeader = "Natron-Kind"
	kindMore   = "more"
	kindError  = "error"
	// kindUpload opens a request in parts. The parts must all reach one server, so that one answers
	// with a subject of its own.
	kindUpload = "upload"
)

// Error is a refusal or failure, as the other end reported it.
type Error struct {
	Code    pb.ErrorCode
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an error that keeps its code on the way to the caller.
func Errorf(code pb.ErrorCode, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func encode(message proto.Message) ([]byte, error) {
	data, err := proto.Marshal(message)
	if err == nil && len(data) > MaxMessage {
		return nil, fmt.Errorf("the message has %d MiB, and the limit is %d MiB", len(data)>>20, MaxMessage>>20)
	}
	return data, err
}

func marked(subject, kind string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Header: nats.Header{kindHeader: {kind}}, Data: data}
}

func sendParts(conn *nats.Conn, subject string, data []byte) error {
	for ; len(data) > partSize; data = data[partSize:] {
		if err := conn.PublishMsg(marked(subject, kindMore, data[:partSize])); err != nil {
			return err
		}
	}
	return conn.Publish(subject, data)
}

func receiveParts(ctx context.Context, from *nats.Subscription, watch bool) ([]byte, error) {
	var data []byte
	for len(data) <= MaxMessage {
		part, err := nextPart(ctx, from, watch)
		if err != nil {
			return nil, err
		}
		switch part.Header.Get(kindHeader) {
		case kindMore:
			data = append(data, part.Data...)
		case kindError:
			return nil, decodeError(part.Data)
		default:
			return append(data, part.Data...), nil
		}
	}
	return nil, errors.New("the message is larger than the limit")
}

// IsRefusal reports whether the other end has answered with an error that trying again will not mend.
func IsRefusal(err error) bool {
	refusal, refused := errors.AsType[*Error](err)
	return refused && refusal.Code != pb.ErrorCode_ERROR_CODE_BUSY
}

func decodeError(data []byte) error {
	var failure pb.Error
	if err := proto.Unmarshal(data, &failure); err != nil {
		return err
	}
	return &Error{Code: failure.GetCode(), Message: failure.GetMessage()}
}

// CodeOf returns the code of an error, which is FAILED for one that has none.
func CodeOf(err error) pb.ErrorCode {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	return pb.ErrorCode_ERROR_CODE_FAILED
}
