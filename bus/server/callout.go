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
)

// staleLogin is how long a login may queue. The server pings a client two seconds after it connects,
// and nats.go gives up on that; answering late would serve only clients that have left.
const staleLogin = time.Second

// Callout answers the server's question of who may connect.
type Callout struct {
	// Admit returns what a client may do, or why it may not connect.
	Admit  func(context.Context, bus.Login) (bus.Grant, error)
	Issuer nkeys.KeyPair
	Log    *zap.Logger
}

type queuedLogin struct {
	message *nats.Msg
	arrived time.Time
}

// Serve answers on a connection to the AUTH account until ctx ends. Masters share the work.
func (c Callout) Serve(ctx context.Context, conn *nats.Conn) error {
	// A refused minion tries again every few seconds, for ever.
	c.Log = c.Log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Minute, 5, 0)
	}))
	queue := make(chan queuedLogin, 4*handshakesPerSecond)
	for range runtime.GOMAXPROCS(0) {
		go c.work(ctx, queue)
	}
	_, err := conn.QueueSubscribe(natsserver.AuthCalloutSubject, "masters", func(message *nats.Msg) {
		select {
		case queue <- queuedLogin{message, time.Now()}:
		default:
		}
	})
	if err != nil {
		return err
	}
	return conn.Flush()
}

func (c Callout) work(ctx context.Context, queue <-chan queuedLogin) {
	for {
		select {
		case <-ctx.Done():
			return
		case login := <-queue:
			if time.Since(login.arrived) > staleLogin {
				continue
			}
			if err := c.answer(ctx, login.message); err != nil {
				c.Log.Warn("could not answer a login", zap.Error(err))
			}
		}
	}
}

func (c Callout) answer(ctx context.Context, message *nats.Msg) error {
	request, err := jwt.DecodeAuthorizationRequestClaims(string(message.Data))
	if err != nil {
		return err
	}
	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	response.Audience = request.Server.ID
	if response.Jwt, err = c.admit(ctx, request); err != nil {
		c.Log.Warn("refused a connection", zap.String("from", request.ClientInformation.Host),
			zap.String("name", request.ConnectOptions.Name[:min(len(request.ConnectOptions.Name), 253)]), zap.Error(err))
		response.Error = "refused"
	}
	token, err := response.Encode(c.Issuer)
	if err != nil {
		return err
	}
	return message.Respond([]byte(token))
}

func (c Callout) admit(ctx context.Context, request *jwt.AuthorizationRequestClaims) (string, error) {
	if err := verifyNonce(request); err != nil {
		return "", err
	}
	grant, err := c.Admit(ctx, bus.Login{
		PublicKey: request.ConnectOptions.Nkey, Name: request.ConnectOptions.Name, Token: request.ConnectOptions.Token, From: request.ClientInformation.Host,
	})
	if err != nil {
		return "", err
	}
	user := jwt.NewUserClaims(request.UserNkey)
	user.Name, user.Audience = grant.User, grant.Account
	user.Pub, user.Sub = only(grant.Publish), only(grant.Subscribe)
	user.Subs = grant.MaxSubscriptions
	return user.Encode(c.Issuer)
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
