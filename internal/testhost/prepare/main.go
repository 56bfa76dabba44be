// Command prepare builds the root file systems of the test hosts, unless the cache has them.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/natron-fleet/natron/internal/testhost"
)

func main() {
	if os.Geteuid() != 0 {
		fmt.Println("test hosts need root, so the tests that use them will be skipped")
		return
	}
	if err := testhost.Prepare(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
