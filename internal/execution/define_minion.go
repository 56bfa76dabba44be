//go:build minion

package execution

// The functions of define.go are generic only so that the compiler checks their callers, which every
// other build does. The minion would hold a copy of them for each of some 200 structs of parameters.

// Define is as in define.go.
func Define(name, doc string, run any) *Function { return define(name, doc, run) }

// DefineWithCode is as in define.go.
func DefineWithCode(name, doc string, run any) *Function { return define(name, doc, run) }

// DefineState is as in define.go.
func DefineState(name, doc string, apply any) *State { return defineState(name, doc, apply) }

// Bound is as in define.go.
func Bound(apply any) StateFunc { return bound(apply) }
