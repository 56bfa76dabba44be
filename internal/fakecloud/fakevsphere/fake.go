// Package fakevsphere puts govmomi's simulator of a vCenter behind TLS on loopback, and adds what
// the simulator lacks: a password, clones that take time and keep their whole configuration, guests
// that read guestinfo and report addresses, and faults.
//
// Without a BootFunc, guests have addresses from a documentation range, which must never be dialled.
package fakevsphere

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"sync"
	"testing"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/testenv"
)

// The account that Provider uses.
const (
	User     = "natron@vsphere.local"
	Password = "vcenter-<secret>"
	// adminUser is the fake's own, to which no fault applies.
	adminUser = "admin"
)

// Fake is a vCenter with the datacenters DC0 and DC1. Each has a cluster such as DC0_C0, a standard
// "VM Network", and a port group such as DC0_DVPG0. DC0 has the datastores LocalDS_0 and LocalDS_1,
// and the template "ubuntu" with a 10 GB "Hard disk 1" and "Network adapter 1".
type Fake struct {
	// Admin is logged in as another user, to set things up and look at them.
	Admin *govmomi.Client
	// Host is the HOST:PORT of the API. CA, in PEM, and Thumbprint are those of its certificate.
	Host, CA, Thumbprint string

	tb      testing.TB
	model   *simulator.Model
	boot    fakecloud.BootFunc
	ending  context.Context
	working sync.WaitGroup

	mu      sync.Mutex
	calls   map[string]int
	hook    func(method string) fakecloud.Fault
	refusal map[string]types.BaseMethodFault
	cloning cloning
	// pageSize is zero for as many objects as are asked for.
	pageSize int32

	guestsMu sync.Mutex
	guests   map[types.ManagedObjectReference]*guest
}

// Start serves a vCenter until the test ends. With boot, each VM becomes a real machine at its first start.
func Start(tb testing.TB, boot fakecloud.BootFunc) *Fake {
	f := &Fake{
		tb: tb, model: simulator.VPX(), boot: boot, ending: tb.Context(),
		calls: map[string]int{}, refusal: map[string]types.BaseMethodFault{}, guests: map[types.ManagedObjectReference]*guest{},
		cloning: cloning{names: map[string]bool{}},
	}
	f.model.Datacenter, f.model.Datastore, f.model.Host, f.model.ClusterHost, f.model.Machine = 2, 2, 0, 2, 0
	f.must(f.model.Create())
	f.model.Map().Handler = f.intercept
	f.model.Map().Put(&cloner{View: mo.View{Self: clonerRef()}, fake: f})
	back := f.model.Service.NewServer()
	front := httptest.NewUnstartedServer(http.HandlerFunc(f.serve))
	front.Config.ErrorLog = log.New(io.Discard, "", 0) // refused handshakes are expected
	front.StartTLS()
	tb.Cleanup(func() {
		front.Close()
		f.working.Wait()
		f.closeGuests()
		back.Close()
		f.model.Remove()
	})
	f.Host, f.Thumbprint = front.Listener.Addr().String(), soap.ThumbprintSHA256(front.Certificate())
	f.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))
	address := *back.URL
	address.User = url.UserPassword(adminUser, adminUser)
	f.Admin = testenv.Must(govmomi.NewClient(f.ending, &address, false))
	f.must(f.AddVM("ubuntu").MarkAsTemplate(f.ending))
	return f
}

func (f *Fake) must(err error) {
	f.tb.Helper()
	if err != nil {
		f.tb.Fatal(err)
	}
}

// Await fails the test unless a task starts and succeeds.
func (f *Fake) Await(task *object.Task, err error) {
	f.tb.Helper()
	f.must(err)
	f.must(task.Wait(f.ending))
}

// Provider returns a provider's settings in YAML, on one line.
func (f *Fake) Provider() string {
	return fmt.Sprintf("{driver: vmware, url: %q, user: %q, vcenter_password: %q, ssl_thumbprint: %q}", f.Host, User, Password, f.Thumbprint)
}

// Finder looks things up by their paths.
func (f *Fake) Finder() *find.Finder { return find.NewFinder(f.Admin.Client) }

// AddVM adds a VM to DC0 that is off and is not Natron's.
func (f *Fake) AddVM(name string) *object.VirtualMachine {
	var devices object.VirtualDeviceList
	controller := testenv.Must(devices.CreateSCSIController("pvscsi"))
	controller.GetVirtualDevice().DeviceInfo = &types.Description{Label: "SCSI controller 0"}
	disk := devices.CreateDisk(controller.(types.BaseVirtualController), types.ManagedObjectReference{}, "")
	disk.CapacityInKB, disk.DeviceInfo = 10<<20, &types.Description{Label: "Hard disk 1"}
	disk.Backing = &types.VirtualDiskFlatVer2BackingInfo{DiskMode: "persistent"}
	adapter := testenv.Must(devices.CreateEthernetCard("vmxnet3", &types.VirtualEthernetCardNetworkBackingInfo{
		VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: "VM Network"},
	}))
	adapter.GetVirtualDevice().Key, adapter.GetVirtualDevice().DeviceInfo = 4000, &types.Description{Label: "Network adapter 1"}
	spec := types.VirtualMachineConfigSpec{
		Name: name, GuestId: "ubuntu64Guest", Version: "vmx-11", NumCPUs: 1, MemoryMB: 1024, Files: &types.VirtualMachineFileInfo{VmPathName: "[LocalDS_0]"},
		DeviceChange: testenv.Must(append(devices, controller, disk, adapter).ConfigSpec(types.VirtualDeviceConfigSpecOperationAdd)),
	}
	pool := testenv.Must(f.Finder().ResourcePool(f.ending, "/DC0/host/DC0_C0/Resources"))
	f.Await(testenv.Must(f.Finder().Folder(f.ending, "/DC0/vm")).CreateVM(f.ending, spec, pool, nil))
	return testenv.Must(f.Finder().VirtualMachine(f.ending, "/DC0/vm/"+name))
}

// VM returns the VM of a name, with a copy of all its properties.
func (f *Fake) VM(name string) (*object.VirtualMachine, mo.VirtualMachine) {
	f.tb.Helper()
	ref := f.model.Map().FindByName(name, f.references("VirtualMachine"))
	if ref == nil {
		f.tb.Fatalf("there is no VM %s", name)
	}
	vm := object.NewVirtualMachine(f.Admin.Client, ref.Reference())
	var properties mo.VirtualMachine
	f.must(vm.Properties(f.ending, vm.Reference(), nil, &properties))
	return vm, properties
}

func (f *Fake) references(kind string) (refs []types.ManagedObjectReference) {
	for _, o := range f.model.Map().AllReference(kind) {
		refs = append(refs, o.Reference())
	}
	return refs
}

// Count returns the number of VMs, not counting the template.
func (f *Fake) Count() int { return len(f.references("VirtualMachine")) - 1 }

// Calls returns how often User has called a method, such as CloneVM_Task.
func (f *Fake) Calls(method string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls[method]
}

// SetHook chooses a fault for each request that follows.
func (f *Fake) SetHook(hook func(method string) fakecloud.Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// SetPageSize limits the objects in one answer, as a vCenter may.
func (f *Fake) SetPageSize(size int32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pageSize = size
}

// Refuse answers a method with a fault from now on, or with nil stops that.
func (f *Fake) Refuse(method string, fault types.BaseMethodFault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refusal[method] = fault
}

// Sessions returns the keys of User's sessions.
func (f *Fake) Sessions() (keys []string) {
	var manager mo.SessionManager
	f.must(f.Admin.RetrieveOne(f.ending, *f.Admin.ServiceContent.SessionManager, []string{"sessionList"}, &manager))
	for _, s := range manager.SessionList {
		if s.UserName == User {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

// EndSessions does to User's sessions what time does.
func (f *Fake) EndSessions() {
	f.must(session.NewManager(f.Admin.Client).TerminateSession(f.ending, f.Sessions()))
}

var methodPattern = regexp.MustCompile(`<Body[^>]*><(\w+)`)

func (f *Fake) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	match := methodPattern.FindSubmatch(body)
	if err != nil || match == nil {
		http.Error(w, "not SOAP", http.StatusBadRequest)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	f.mu.Lock()
	f.calls[string(match[1])]++
	hook := f.hook
	f.mu.Unlock()
	fault := fakecloud.NoFault
	if hook != nil {
		fault = hook(string(match[1]))
	}
	switch fault {
	case fakecloud.NoFault:
		f.model.Service.ServeSDK(w, r)
	case fakecloud.LostReply, fakecloud.LateError:
		f.model.Service.ServeSDK(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	default:
		http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
	}
}

// intercept sees each call before the simulator does.
func (f *Fake) intercept(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
	if login, ok := method.Body.(*types.Login); ok && login.UserName != adminUser && (login.UserName != User || login.Password != Password) {
		return nil, new(types.InvalidLogin)
	}
	if ctx.Session == nil || ctx.Session.UserName == adminUser {
		return nil, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if request, ok := method.Body.(*types.RetrievePropertiesEx); ok && f.pageSize > 0 {
		request.Options.MaxObjects = f.pageSize
	}
	if method.Name == "CloneVM_Task" {
		method.This = clonerRef()
	}
	if method.This.Type == "VirtualMachine" {
		f.follow(method.This)
	}
	return nil, f.refusal[method.Name]
}
