//go:build minion

package execution

// The functions of define.go are generic only so that the compiler checks their callers, which every
// other build does. The minion would hold a copy of them for each of some 200 structs of parameters.

func Define(name, doc string, run any) *Function { return define(name, doc, run) }

func DefineWithCode(name, doc string, run any) *Function { return define(name, doc, run) }

func DefineState(name, doc string, apply any) *State { return defineState(name, doc, apply) }

func Bound(apply any) StateFunc { return bound(apply) }
