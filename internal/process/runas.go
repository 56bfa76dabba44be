package process

import "context"

type userKey struct{}

// As returns a context under which commands that name no user run as this one.
func As(ctx context.Context, user string) context.Context {
	return context.WithValue(ctx, userKey{}, user)
}

// inherit applies As. The minion's environment may hold secrets, so the other user does not get it.
func (c Command) inherit(ctx context.Context) Command {
	if user, _ := ctx.Value(userKey{}).(string); user != "" && c.User == "" {
		c.User, c.CleanEnv, c.Env = user, true, append([]string{"PATH=" + Path()}, c.Env...)
	}
	return c
}
