package install

// Running reports whether a minion in another process runs on a data folder.
func Running(dataDir string) bool {
	_, held := holder(dataDir)
	return held
}
