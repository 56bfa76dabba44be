package fileserver

type encodedListing struct{}
