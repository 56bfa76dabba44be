// Package rpc makes protobuf requests over NATS: operators and minions to masters, and masters to workers.
//
// A request has one answer or several, in order, or an Error. Messages of up to MaxMessage bytes
// travel in parts, so none depends on the server's payload limit. A request is never repeated: when
// the connection breaks the caller gets an error, and the request may or may not have been served.
package rpc
