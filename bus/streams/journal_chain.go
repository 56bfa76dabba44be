package streams

import (
	"context"
	"errors"
	"maps"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// chainedMessages is the most that are written one by one. An atomic batch costs six syncs and a folder of its own.
const chainedMessages = 5

// WriteAlone tells the Journal, before its first write, that the stream has one server and no other writer.
// A few messages then go as a chain: each is stored only straight after the one before, and all but the last
// have an id. So only a crash can leave part of an entry, at the stream's end, and this removes it.
func (j *Journal) WriteAlone(ctx context.Context) error {
	j.alone = true
	return j.removeTornEntry(ctx)
}

func (j *Journal) removeTornEntry(ctx context.Context) error {
	info, err := extent(ctx, j.js, Activity)
	if err != nil {
		return err
	}
	for at := info.State.LastSeq; at >= max(info.State.FirstSeq, 1); at-- {
		message, err := j.stream.GetMsg(ctx, at)
		if errors.Is(err, ErrNotStored) {
			continue
		}
		if err != nil || message.Header.Get(jetstream.MsgIDHeader) == "" {
			return err
		}
		if err := j.stream.DeleteMsg(ctx, at); err != nil {
			return err
		}
	}
	return nil
}

// writeChain stores all of an entry's messages or none. It sends them together, so that a server which
// answers too late still stores them all.
func (j *Journal) writeChain(ctx context.Context, messages []*nats.Msg) error {
	if err := makeRoom(j.js, messages...); err != nil {
		return err
	}
	j.whole.Lock()
	defer j.whole.Unlock()
	ctx, cancel := bounded(ctx, j.js)
	defer cancel()
	var sent []jetstream.PubAckFuture
	for _, link := range chain(messages) {
		answer, err := j.js.PublishMsgAsync(link, jetstream.WithRetryAttempts(0))
		if err != nil {
			return passing(err)
		}
		sent = append(sent, answer)
	}
	for i, answer := range sent {
		select {
		case <-answer.Ok():
		case <-ctx.Done():
			return passing(ctx.Err())
		case err := <-answer.Err():
			// After a refusal, the server refuses the rest too.
			if _, refused := errors.AsType[*jetstream.APIError](err); refused && i > 0 {
				if stays := j.removeTornEntry(ctx); stays != nil {
					return passing(stays)
				}
			}
			return passing(err)
		}
	}
	return nil
}

func chain(messages []*nats.Msg) (links []*nats.Msg) {
	var previous string
	for i, message := range messages {
		link := nats.NewMsg(message.Subject)
		link.Data = message.Data
		if maps.Copy(link.Header, message.Header); i > 0 {
			link.Header.Set(jetstream.ExpectedLastMsgIDHeader, previous)
		}
		if previous = nuid.Next(); i < len(messages)-1 {
			link.Header.Set(jetstream.MsgIDHeader, previous)
		}
		links = append(links, link)
	}
	return links
}
