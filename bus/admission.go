package bus

// Login is a client that has proved that it holds a private key.
type Login struct {
	PublicKey string
	// Name is what the client calls itself, unverified.
	Name string
	// Token is the join token that it offers, if any.
	Token string
	// From is its IP address, as the server sees it.
	From string
}

// Grant is what an admitted connection may do. An empty list of subjects allows none.
type Grant struct {
	Account   string
	User      string
	Publish   []string
	Subscribe []string
	// MaxSubscriptions bounds the connection's subscriptions. It is at least one.
	MaxSubscriptions int64
}
