package vsphere

import (
	"context"
	"errors"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
)

const (
	// pageSize keeps one answer to a few megabytes. A vCenter may send fewer.
	pageSize = 1000
	maxPages = 10_000
	// maxPasses is how often a reading starts over, after a page was lost or an object was deleted under it.
	maxPasses = 5
)

// object is some properties of one thing in a vCenter.
type object struct {
	ref        reference
	properties map[string]types.AnyType
}

// property returns a property, or the zero value if it is unset or may not be read.
func property[T any](o object, path string) T {
	typed, _ := o.properties[path].(T)
	return typed
}

func want(kind string, paths ...string) types.PropertySpec {
	return types.PropertySpec{Type: kind, PathSet: paths}
}

// wantNames asks for what inventory needs to tell an object's path.
func wantNames() types.PropertySpec { return want("ManagedEntity", "name", "parent") }

// link is a property that leads from one kind of object to others.
type link struct{ kind, path string }

// following returns traversals that take each of some links, from wherever any of them leads.
func following(links ...link) []types.BaseSelectionSpec {
	var names, traversals []types.BaseSelectionSpec
	for _, l := range links {
		names = append(names, &types.SelectionSpec{Name: l.kind + l.path})
	}
	for _, l := range links {
		traversals = append(traversals, &types.TraversalSpec{
			SelectionSpec: types.SelectionSpec{Name: l.kind + l.path}, Type: l.kind, Path: l.path, SelectSet: names,
		})
	}
	return traversals
}

func machinesBelow() []link {
	return []link{{"Folder", "childEntity"}, {"Datacenter", "vmFolder"}, {"VirtualApp", "vm"}}
}

// everythingBelow leaves out the VMs inside vApps.
func everythingBelow() []link {
	return []link{
		{"Folder", "childEntity"}, {"Datacenter", "vmFolder"}, {"Datacenter", "hostFolder"}, {"Datacenter", "datastoreFolder"}, {"Datacenter", "networkFolder"},
		{"ComputeResource", "host"}, {"ComputeResource", "resourcePool"}, {"ResourcePool", "resourcePool"},
	}
}

func everythingAbove() []link {
	return []link{{"ManagedEntity", "parent"}, {"VirtualMachine", "parentVApp"}}
}

// retrieveAll reads from the top of the inventory.
func (s *session) retrieveAll(ctx context.Context, what string, links []link, wanted ...types.PropertySpec) (inventory, error) {
	current, err := s.login(ctx)
	if err != nil {
		return nil, err
	}
	return s.retrieve(ctx, what, current.content.RootFolder, links, wanted...)
}

// retrieve reads the properties of an object and of all that some links lead to, with one request
// for each page. It returns ErrGone if the first object is.
func (s *session) retrieve(ctx context.Context, what string, start reference, links []link, wanted ...types.PropertySpec) (found inventory, err error) {
	filter := types.PropertyFilterSpec{ObjectSet: []types.ObjectSpec{{Obj: start, SelectSet: following(links...)}}, PropSet: wanted}
	for range maxPasses {
		err = s.read(ctx, what, func(ctx context.Context, l *login) (err error) {
			found, err = l.retrievePages(ctx, filter)
			return err
		})
		missing, deleted := faultOf(err).(*types.ManagedObjectNotFound)
		if deleted && missing.Obj.Value == start.Value {
			return nil, translate.Failure(cloud.ErrGone, err.Error(), "")
		}
		if !deleted && !errors.Is(err, cloud.ErrUnsure) {
			return found, err
		}
	}
	return nil, translate.Busyf("%v", err)
}

func (l *login) retrievePages(ctx context.Context, filter types.PropertyFilterSpec) (inventory, error) {
	collector := l.content.PropertyCollector
	first, err := methods.RetrievePropertiesEx(ctx, l, &types.RetrievePropertiesEx{
		This: collector, SpecSet: []types.PropertyFilterSpec{filter}, Options: types.RetrieveOptions{MaxObjects: pageSize},
	})
	if err != nil || first.Returnval == nil {
		return nil, err
	}
	found, page := inventory{}, *first.Returnval
	for range maxPages {
		if err := found.add(page.Objects); err != nil || page.Token == "" {
			return found, err
		}
		// Asked twice, a vCenter might pass over the page whose answer was lost.
		next, err := methods.ContinueRetrievePropertiesEx(repeatable(ctx, false), l, &types.ContinueRetrievePropertiesEx{This: collector, Token: page.Token})
		if err != nil {
			return nil, err
		}
		page = next.Returnval
	}
	return nil, translate.ErrPagingLoop
}

func (i inventory) add(contents []types.ObjectContent) error {
	for _, content := range contents {
		// After a login has ended, a vCenter still answers, with a fault in place of each property.
		for _, missing := range content.MissingSet {
			if ended, ok := missing.Fault.Fault.(*types.NotAuthenticated); ok {
				return soap.WrapVimFault(ended)
			}
		}
		o := object{content.Obj, map[string]types.AnyType{}}
		for _, p := range content.PropSet {
			o.properties[p.Name] = p.Val
		}
		i[content.Obj.Value] = o
	}
	return nil
}
