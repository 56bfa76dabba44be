package execution

import (
	"context"
	"reflect"
	"sync"

	"github.com/natron-fleet/natron/value"
)

// erased is a func(context.Context, *Host, Parameters) (T, error), as Define and its kin have had the
// compiler check.
type erased struct {
	function reflect.Value
	once     sync.Once
	known    []string
}

func erase(function any) *erased { return &erased{function: reflect.ValueOf(function)} }

// newParameters returns a pointer to an empty struct of parameters.
func (f *erased) newParameters() any { return reflect.New(f.function.Type().In(2)).Interface() }

func (f *erased) names() []string { return value.Names(f.newParameters()) }

// knownNames is names, read only once and shared, so the caller must not change them.
func (f *erased) knownNames() []string {
	f.once.Do(func() { f.known = f.names() })
	return f.known
}

func (f *erased) isOpen() bool {
	_, open := f.newParameters().(interface{ rest() *Rest })
	return open
}

// call takes what newParameters returned.
func (f *erased) call(ctx context.Context, host *Host, parameters any) (any, error) {
	results := f.function.Call([]reflect.Value{reflect.ValueOf(ctx), reflect.ValueOf(host), reflect.ValueOf(parameters).Elem()})
	err, _ := results[1].Interface().(error)
	return results[0].Interface(), err
}
