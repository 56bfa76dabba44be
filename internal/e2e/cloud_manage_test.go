package e2e

import (
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakescaleway"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

func TestPlanShowsWhatWouldHappenAndWhereEachSettingCameFromAndChangesNothing(t *testing.T) {
	onEachCloud(t, fakecloud.Options{}, func(t *testing.T, v vendor) {
		m := Start(t, v.files(map[string]string{
			"cloud":          "grains: {env: prod}\n",
			"cloud.profiles": "db: {extends: bare, grains: {role: db}, volumes: [{size: 10GB}, {size: 20GB, keep: True}]}\n",
			"fleet.map":      "db:\n- db1: {grains: {rack: 7}}\n- db2\n",
		}))
		plan := m.Run("cloud", "-m", "fleet.map", "--plan", "--out=json")
		for path, want := range map[string]string{
			"zone": v.zone, "size": v.size, "hourly_price": "0.02", "makes": "20 GB block volume",
			"settings grains.env from": "/cloud:1", "settings size from": "/cloud.profiles:3",
			"settings grains.role from": "/cloud.profiles:7", "settings grains.rack from": "fleet.map:2", "settings api_root from": "/cloud.providers:1",
		} {
			testenv.WantText(t, value.Text(plan.Field(strings.Fields("db1 "+path)...)), want)
		}
		equal(t, "db1's grain on db2", plan.Field("db2", "settings", "grains.rack"), nil)
		testenv.WantText(t, m.Expect(1, "cloud", "-p", "db", "db1", "locaton=x", "--plan").Err, `did you mean "location"`)
		testenv.WantText(t, m.Expect(1, "cloud", "-p", "db", "db1", "additional_volumes=[30GB]", "--plan").Err, "additional_volumes", "cloud.profiles:7")
		testenv.WantText(t, m.Run("cloud", "-p", "db", "db1", "region="+v.zone, "--plan").Out, "location", "is not used")
		equal(t, "writes", writes(v.Cloud), 0)
		equal(t, "events", m.Phases("db1"), "")

		m.Run("cloud", "-p", "db", "db1")
		before := writes(v.Cloud)
		destroy := m.Run("cloud", "-d", "db1", "--plan", "--out=json")
		testenv.WantText(t, value.Text(destroy.Field("db1", "deletes")), serverNamed(v.Cloud, "db1").ID, "10 GB block volume")
		testenv.WantText(t, value.Text(destroy.Field("db1", "keeps")), "20 GB block volume")
		equal(t, "writes", writes(v.Cloud), before)

		testenv.WantText(t, m.Run("cloud", "-dy", "db1").Err, "kept 20 GB block volume")
		equal(t, "what is left", stock(v.Cloud), "1 volume")
		testenv.WantText(t, v.listed(m.Run("cloud", "-Q", "--out=json"), "(left over, still billed)"), v.Inventory()[0].ID)
		wantHidden(t, m, v.token, plan, destroy, m.Run("cloud", "-m", "fleet.map", "--plan"))
	})
}

func TestQueriesActionsAndCataloguesCoverOurMachinesAndStrangers(t *testing.T) {
	onEachCloud(t, fakecloud.Options{}, func(t *testing.T, v vendor) {
		m := Start(t, v.files(map[string]string{"cloud": "query.selection: [id, state]\n"}))
		stranger := v.addStranger("theirs")
		m.Run("cloud", "-p", "bare", "ours")
		short, full := m.Run("cloud", "-Q", "--out=json"), m.Run("cloud", "--full-query", "--out=json")
		equal(t, "standing", v.listed(short, "ours", "natron")+" "+v.listed(short, "theirs", "natron"), "created unmanaged")
		testenv.WantText(t, v.listed(short, "ours", "public_ips"), fakecloud.PublicRange)
		testenv.WantText(t, v.listed(full, "ours", "tags"), "natron:")
		selected, _ := m.Run("cloud", "-S", "--out=json").Field("sky", v.driver, "theirs").(*value.Map)
		equal(t, "selected fields", selected.Len(), 2)
		testenv.WantText(t, m.Expect(1, "cloud", "-p", "bare", "theirs").Err, "theirs already exists")

		running := serverNamed(v.Cloud, "ours").State
		for _, action := range []string{"reboot", "stop", "start", "stop"} {
			before := writes(v.Cloud)
			m.Run("cloud", "-a", action, "ours", "theirs", "-Py")
			equal(t, "writes for "+action, writes(v.Cloud)-before, 2)
			equal(t, "running after "+action, serverNamed(v.Cloud, "theirs").State == running, action != "stop")
		}
		shown := m.Run("cloud", "-a", "show_instance", "theirs", "--out=json")
		equal(t, "the id", v.listed(shown, "theirs", "id"), stranger)
		testenv.WantText(t, m.Expect(1, "cloud", "-a", "stop", "nobody", "force=True", "-y").Err, "are not used", "No such machine.")
		m.Expect(1, "cloud", "-a", "stop", "ours", "nobody", "--plan")

		for command, want := range map[string]string{
			"--list-sizes sky": v.size, "--list-images all": v.image, "--list-locations=sky": v.zone, "--list-providers": v.driver,
			"--list-profiles all": "bare", "-f avail_sizes sky": v.size, "-f list_nodes sky": "theirs",
		} {
			testenv.WantText(t, m.Run(strings.Fields("cloud "+command)...).Out, "sky", want)
		}

		destroyed := m.Run("cloud", "ours", "theirs", "--destroy", "--assume-yes")
		testenv.WantText(t, destroyed.Err, "which Natron did not make")
		equal(t, "what is left", stock(v.Cloud), "1 volume")
		wantHidden(t, m, v.token, short, full, shown, destroyed)
	})
}

func TestTokenComesFromTheVendorsVariableOrFromSDBAndShowsNowhere(t *testing.T) {
	onEachCloud(t, fakecloud.Options{}, func(t *testing.T, v vendor) {
		provider := func(token string) map[string]string {
			return map[string]string{"cloud.providers": "sky: " + strings.Replace(v.provider, v.token, token, 1)}
		}
		m := Start(t, v.files(map[string]string{"cloud": "env: {driver: env}\n"}), v.tokenEnv+"="+v.token, "MINE="+v.token, "WRONG=0badc0de-0000-4000-8000-000000000000")
		m.Write(provider("null"))
		first := m.Run("cloud", "-p", "bare", "web1")
		m.Write(provider("sdb://env/MINE"))
		second := m.Run("cloud", "-p", "bare", "web2")

		m.Write(provider("sdb://env/WRONG"))
		refused := m.Expect(1, "cloud", "-Q")
		m.Expect(1, "cloud", "-dy", "web1")
		m.Expect(1, "cloud", "-p", "bare", "web3")
		equal(t, "servers", len(v.Inventory(fakecloud.Server)), 2)
		m.Write(provider("null"))
		m.Run("cloud", "-dy", "web1", "web2")
		equal(t, "what is left", stock(v.Cloud), "")
		wantHidden(t, m, v.token, first, second)
		wantHidden(t, m, "0badc0de", refused)
	})
}

func TestProfileWithAProjectOfItsOwnIsListedWithItsProvider(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	const project = "0a9a0000-0000-4000-8000-000000000002"
	fake := fakescaleway.Start(t, fakecloud.Options{})
	fake.AddServer(fakescaleway.Foreign{Name: "theirs", Project: project})
	m := Start(t, cloudFiles(fake.Provider(), map[string]string{
		"cloud.profiles": "apart: {provider: sky, project_id: " + project + ", size: DEV1-S, image: debian_trixie, deploy: False, volumes: [{size: 10GB, keep: True}]}\n",
	}))
	testenv.WantText(t, m.Expect(1, "cloud", "-p", "apart", "theirs").Err, "already exists")
	m.Run("cloud", "-p", "apart", "ours")
	m.Run("cloud", "-dy", "ours", "theirs")
	equal(t, "what is left", stock(fake.Cloud), "1 volume")
	testenv.WantText(t, m.Run("cloud", "-Q").Out, "left over", fake.Inventory()[0].ID)
}

func TestDoubtfulDestroyIsRefusedAndDeletesNothing(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	fake := fakescaleway.Start(t, fakecloud.Options{})
	fake.AddServer(fakescaleway.Foreign{Name: "web 1.*"})
	m := Start(t, cloudFiles(fake.Provider()+"\nsea: {driver: digitalocean}", map[string]string{
		"cloud": "enable_hard_maps: True\n", "cloud.profiles": "box: {provider: sky}\n", "fleet.map": "box: ['web 1.*']\n",
	}))
	for command, want := range map[string]string{
		"-m fleet.map -d -H":             "--hard",
		"-m fleet.map -d --provider sea": "--provider",
		"-d web1 location=ams1":          "settings",
		"-b 192.0.2.1":                   "saltify",
	} {
		testenv.WantText(t, m.Expect(64, strings.Fields("cloud -y "+command)...).Err, want)
	}
	// The provider that cannot be listed may hold the machine that was meant.
	testenv.WantText(t, m.Expect(1, "cloud", "-dy", "web 1.*").Err, "provider sea could not be listed", "--provider sky")
	equal(t, "writes", writes(fake.Cloud), 0)
	m.Run("cloud", "-dy", "web 1.*", "--provider", "sky", "-k", "--show-deploy-args")
	equal(t, "what is left", stock(fake.Cloud), "")
}
