// Package environ reads the minion's environment variables.
package environ

import (
	"context"
	"os"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("environ.get", "Returns an environment variable, or a default.", get),
		execution.Define("environ.item", "Returns the named environment variables.", item),
		execution.Define("environ.items", "Returns every environment variable.", items),
		execution.Define("environ.has_value", "Says whether a variable is set, or is set to a value.", hasValue),
	}}
}

// All returns every environment variable.
func All() *value.Map {
	all := value.NewMap()
	for _, pair := range os.Environ() {
		name, text, _ := strings.Cut(pair, "=")
		all.Set(name, value.String(text))
	}
	return all
}

func variable(name string, fallback value.Entry) value.Value {
	if text, ok := os.LookupEnv(name); ok {
		return value.String(text)
	}
	return lookup.Default(fallback)
}

func get(_ context.Context, _ *execution.Host, p struct {
	Name    string      `salt:"key"`
	Default value.Entry `salt:"default"`
}) (value.Value, error) {
	return variable(p.Name, p.Default), nil
}

func item(_ context.Context, _ *execution.Host, p struct {
	Names   []string    `salt:"keys"`
	Default value.Entry `salt:"default"`
}) (value.Value, error) {
	found := value.NewMap()
	for _, name := range p.Names {
		found.Set(name, variable(name, p.Default))
	}
	return found, nil
}

func items(context.Context, *execution.Host, struct{}) (value.Value, error) { return All(), nil }

func hasValue(_ context.Context, _ *execution.Host, p struct {
	Name  string  `salt:"key"`
	Value *string `salt:"value"`
}) (value.Value, error) {
	text, ok := os.LookupEnv(p.Name)
	return value.Bool(ok && (p.Value == nil || *p.Value == text)), nil
}
