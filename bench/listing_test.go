package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/e2e"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakedigitalocean"
	"github.com/natron-fleet/natron/internal/fakecloud/fakescaleway"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

const listingRounds = 5

// listedCloud is a fake, with what it takes to list its servers without Natron.
type listedCloud struct {
	*fakecloud.Cloud
	name, provider, size, image, zone string
	path, items                       string
	pageSize                          int
	header                            http.Header
}

func measureListings(b *testing.B, r *report) {
	testhost.Need(b)
	// The pages are as large as the real ones.
	ocean, scaleway := fakedigitalocean.Start(b, fakecloud.Options{PageSize: 200}), fakescaleway.Start(b, fakecloud.Options{PageSize: 100})
	for _, cloud := range []listedCloud{{
		Cloud: ocean.Cloud, name: "DigitalOcean", provider: ocean.Provider(), size: "s-1vcpu-2gb", image: "debian-13-x64", zone: "nyc1",
		path: "/v2/droplets", items: "droplets", pageSize: 200, header: http.Header{"Authorization": {"Bearer " + fakedigitalocean.Token}},
	}, {
		Cloud: scaleway.Cloud, name: "Scaleway", provider: scaleway.Provider(), size: "DEV1-M", image: "debian_trixie", zone: "nl-ams-1",
		path: "/instance/v1/zones/nl-ams-1/servers", items: "servers", pageSize: 100, header: http.Header{"X-Auth-Token": {fakescaleway.Token}},
	}} {
		// Nothing is deployed, since the fakes' addresses must never be dialled.
		m := e2e.Start(b, map[string]string{
			"cloud.providers": "sky: " + cloud.provider + "\n",
			"cloud.profiles":  fmt.Sprintf("bare: {provider: sky, size: %s, image: %s, location: %s, deploy: False}\n", cloud.size, cloud.image, cloud.zone),
		})
		for _, count := range []int{100, 1000} {
			m.Write(map[string]string{"made.map": numberedMap("made", count), "more.map": numberedMap("more", count)})
			var creating, destroying times
			creating.record(func() { m.Run("cloud", "-m", "made.map", "-P", "-y") })
			cloud.measure(b, r, m, count)
			destroying.record(func() { m.Run("cloud", "-m", "made.map", "-d", "-y") })
			if left := cloud.Inventory(); len(left) > 0 {
				b.Fatalf("the destroy left %d things at %s, such as %v", len(left), cloud.name, left[0])
			}
			syncing := timeSyncs(b, count)
			r.add(timed(fmt.Sprintf("Create, %d on %s", count, cloud.name), creating).beside("an fsync each", syncing, creating, 0))
			r.add(timed(fmt.Sprintf("Destroy, %d on %s", count, cloud.name), destroying).beside("an fsync each", syncing, destroying, 0))
		}
	}
}

// timeSyncs is what the disk asks for storing each machine once, by itself.
func timeSyncs(b *testing.B, count int) (syncing times) {
	file := testenv.Must(os.Create(filepath.Join(b.TempDir(), "synced")))
	defer file.Close()
	syncing.record(func() {
		for range count {
			testenv.Must(file.Write(make([]byte, 1024)))
			testenv.Must(file, file.Sync())
		}
	})
	return syncing
}

func numberedMap(prefix string, count int) string {
	var entries strings.Builder
	for i := range count {
		fmt.Fprintf(&entries, "- %s%d\n", prefix, i)
	}
	return "bare:\n" + entries.String()
}

// measure times a listing of count machines, and a plan for as many more.
func (c listedCloud) measure(b *testing.B, r *report, m *e2e.Master, count int) {
	testenv.Eventually(b, "the listing has caught up", func() bool { return c.listBare(b) == count })
	var listing, querying, planning times
	var forQuery, forPlan int
	record := func(into *times, each string, args ...string) (requests int) {
		var result e2e.Result
		before := len(c.Requests())
		into.record(func() { result = m.Run(args...) })
		if shown := strings.Count(result.Out, each); shown != count {
			b.Fatalf("%v shows %d of %d machines:\n%.1000s", args, shown, count, result.Out)
		}
		return len(c.Requests()) - before
	}
	for range listingRounds {
		listing.record(func() { c.listBare(b) })
		forQuery = max(forQuery, record(&querying, " "+c.size+"\n", "cloud", "-Q"))
		forPlan = max(forPlan, record(&planning, "create more", "cloud", "-m", "more.map", "--plan"))
	}
	r.add(timed(fmt.Sprintf("-Q, %d on %s (%d requests)", count, c.name, forQuery), querying).beside("bare listing", listing, querying, 0))
	r.add(timed(fmt.Sprintf("--plan, %d more on %s (%d requests)", count, c.name, forPlan), planning).beside("bare listing", listing, planning, 0))
}

// listBare fetches and decodes every page of servers, and counts them.
func (c listedCloud) listBare(b *testing.B) (servers int) {
	for page := 1; ; page++ {
		request := testenv.Must(http.NewRequestWithContext(b.Context(), http.MethodGet, fmt.Sprintf("%s%s?per_page=%d&page=%d", c.URL, c.path, c.pageSize, page), nil))
		request.Header = c.header
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			b.Fatal(err)
		}
		var answer map[string]any
		err = json.NewDecoder(response.Body).Decode(&answer)
		response.Body.Close()
		items, _ := answer[c.items].([]any)
		if err != nil || response.StatusCode != http.StatusOK {
			b.Fatalf("listing %s: %s, %v", c.name, response.Status, err)
		}
		if servers += len(items); len(items) < c.pageSize {
			return servers
		}
	}
}
