package server

import (
	"context"
	"encoding/base64"
	"errors"
	"runtime"
	"time"

	"github.com/nats-io/jwt/v2"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
)

// staleLogin is how long a login may queue. The server pings a client two seconds after it connects,
// and nats.go gives up on that; answering late would serve only clients that have left.
const staleLogin = time.Second

const (
	// spareWorkers keep accepted minions coming in while the logins of new ones wait for the disk.
	spareWorkers = bus.MaxNewcomers
	// explanationTime is how long a refused client has to ask why.
	explanationTime = 5 * time.Second
)

// Callout answers the server's question of who may connect.
type Callout struct {
	// Admit returns what a client may do, or why it may not connect. The client learns why only
	// from a *bus.JoinRefusal.
	Admit  func(context.Context, bus.Login) (bus.Grant, error)
	Issuer nkeys.KeyPair
	// Intake, if set, can drain the logins.
	Intake *rpc.Intake
	Log    *zap.Logger
}

type queuedLogin struct {
	message *nats.Msg
	arrived time.Time
	release func()
}

// Serve answers on a connection to the AUTH account until ctx ends. Masters share the work.
func (c Callout) Serve(ctx context.Context, conn *nats.Conn) error {
	// A refused minion tries again every few seconds, for ever.
	c.Log = c.Log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Minute, 5, 0)
	}))
	var err error
	if c.Issuer, err = expand(c.Issuer); err != nil {
		return err
	}
	queue := make(chan queuedLogin, 4*handshakesPerSecond)
	for range runtime.GOMAXPROCS(0) + spareWorkers {
		go c.work(ctx, conn, queue)
	}
	subscription, err := conn.QueueSubscribe(natsserver.AuthCalloutSubject, "masters", func(message *nats.Msg) {
		release := c.Intake.Hold(rpc.NewCall(conn, message.Reply))
		select {
		case queue <- queuedLogin{message, time.Now(), release}:
		default:
			release()
		}
	})
	if err := c.Intake.Watch(subscription, err); err != nil {
		return err
	}
	return conn.Flush()
}

func (c Callout) work(ctx context.Context, conn *nats.Conn, queue <-chan queuedLogin) {
	for {
		select {
		case <-ctx.Done():
			return
		case login := <-queue:
			if time.Since(login.arrived) > staleLogin {
				login.release()
				continue
			}
			if err := c.answer(ctx, conn, login.message); err != nil {
				c.Log.Warn("could not answer a login", zap.Error(err))
			}
			login.release()
		}
	}
}

func (c Callout) answer(ctx context.Context, conn *nats.Conn, message *nats.Msg) error {
	request, err := jwt.DecodeAuthorizationRequestClaims(string(message.Data))
	if err != nil {
		return err
	}
	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	response.Audience = request.Server.ID
	user := jwt.NewUserClaims(request.UserNkey)
	grant, err := c.admit(ctx, request)
	if err != nil {
		c.Log.Warn("refused a connection", zap.String("from", request.ClientInformation.Host),
			zap.String("name", request.ConnectOptions.Name[:min(len(request.ConnectOptions.Name), 253)]), zap.Error(err))
	}
	if refusal, ok := errors.AsType[*bus.JoinRefusal](err); ok {
		grant, err = explain(conn, refusal)
		user.Expires = time.Now().Add(explanationTime).Unix()
	}
	if err == nil {
		user.Name, user.Audience = grant.User, grant.Account
		user.Pub, user.Sub = only(grant.Publish), only(grant.Subscribe)
		user.Subs = grant.MaxSubscriptions
		response.Jwt, err = user.Encode(c.Issuer)
	}
	if err != nil {
		response.Error = "refused"
	}
	token, err := response.Encode(c.Issuer)
	if err != nil {
		return err
	}
	return message.Respond([]byte(token))
}

func (c Callout) admit(ctx context.Context, request *jwt.AuthorizationRequestClaims) (bus.Grant, error) {
	if err := verifyNonce(request); err != nil {
		return bus.Grant{}, err
	}
	return c.Admit(ctx, bus.Login{
		PublicKey: request.ConnectOptions.Nkey, Name: request.ConnectOptions.Name, Token: request.ConnectOptions.Token, From: request.ClientInformation.Host,
	})
}

// explain returns a grant that is good for one thing: to be told of a refusal. The server itself
// gives a refused client no reason.
func explain(conn *nats.Conn, refusal *bus.JoinRefusal) (bus.Grant, error) {
	joiner := refusal.Joiner
	subscription, err := conn.Subscribe(joiner.Request(""), func(message *nats.Msg) {
		if bus.InInbox(message.Reply, joiner.Inbox()) {
			rpc.NewCall(conn, message.Reply).Fail(refusal)
		}
	})
	if err != nil {
		return bus.Grant{}, err
	}
	time.AfterFunc(explanationTime, func() { _ = subscription.Unsubscribe() })
	return bus.Grant{
		Account: bus.AccountAuth, User: "refused", MaxSubscriptions: 1,
		Publish: []string{joiner.Request("")}, Subscribe: []string{joiner.Inbox() + ".>"},
	}, subscription.AutoUnsubscribe(1)
}

// verifyNonce checks that the client holds the key that it names. The server leaves that to us.
func verifyNonce(request *jwt.AuthorizationRequestClaims) error {
	key, err := nkeys.FromPublicKey(request.ConnectOptions.Nkey)
	if err != nil {
		return errors.New("it offered no key")
	}
	nonce := request.ClientInformation.Nonce
	signature, err := base64.RawURLEncoding.DecodeString(request.ConnectOptions.SignedNonce)
	if err != nil || nonce == "" || key.Verify([]byte(nonce), signature) != nil {
		return errors.New("it did not prove that it holds its key")
	}
	return nil
}

// only allows these subjects and no others. To NATS, an empty allow list allows everything.
func only(subjects []string) jwt.Permission {
	if len(subjects) == 0 {
		return jwt.Permission{Deny: jwt.StringList{">"}}
	}
	return jwt.Permission{Allow: subjects}
}
