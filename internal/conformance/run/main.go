// Command run checks every case in a folder shaped like testdata/salt.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/natron-fleet/natron/internal/conformance"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: make conformance CASES=DIR")
	}
	cases, unknown, err := conformance.Find(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range unknown {
		fmt.Println("not run, since its kind is unknown:", name)
	}
	failed := 0
	for _, c := range cases {
		if err := c.Check(context.Background()); err != nil {
			failed++
			fmt.Printf("FAIL %s: %v\n", c.Name, err)
		}
	}
	fmt.Printf("%d passed, %d failed\n", len(cases)-failed, failed)
	if failed > 0 || len(cases) == 0 {
		os.Exit(1)
	}
}
