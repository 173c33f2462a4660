//go:build unix

package integration

import (
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/sagajet/sagajet/internal/testkit/bank"
	"github.com/sagajet/sagajet/internal/testkit/dbtest"
	"github.com/sagajet/sagajet/internal/testkit/proctest"
)

// links are one process's connections to the three servers, through proxies on loopback.
type links []*toxiproxy.Proxy

func (l *links) open(c *compose) map[string]string {
	addresses := map[string]string{}
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	for _, name := range natsNames {
		proxy := toxiproxy.NewProxy(server, name, proctest.Address(c.t), c.address(name+":4222"))
		must(c.t, proxy.Start())
		c.t.Cleanup(proxy.Stop)
		*l, addresses[name+":4222"] = append(*l, proxy), proxy.Listen
	}
	return addresses
}

// cut closes the connections and refuses new ones, until mend.
func (l links) cut(t testing.TB) (mend func()) {
	for _, proxy := range l {
		proxy.Stop()
	}
	return func() {
		for _, proxy := range l {
			must(t, proxy.Start())
		}
	}
}

// deafen lets requests through and loses every answer, so that writes time out and yet land.
func (l links) deafen(t testing.TB) (mend func()) {
	for _, proxy := range l {
		_, err := proxy.Toxics.AddToxicJson(strings.NewReader(`{"name": "deaf", "type": "timeout", "stream": "downstream", "attributes": {"timeout": 0}}`))
		must(t, err)
	}
	return func() {
		for _, proxy := range l {
			must(t, proxy.Toxics.RemoveToxic(t.Context(), "deaf"))
		}
	}
}

func kill(p *proctest.Process) (mend func()) {
	p.Kill()
	return p.Restart
}

func freeze(p *proctest.Process) (mend func()) {
	p.Signal(syscall.SIGSTOP)
	return func() { p.Signal(syscall.SIGCONT) }
}

// TestChaosLosesNoMoney runs the banks on PostgreSQL, and upsets every process and link in turn. Make it long with -chaos 20m.
func TestChaosLosesNoMoney(t *testing.T) {
	t.Parallel()
	database := dbtest.URL(t, dbtest.Postgres)
	ledger, err := bank.OpenSQLLedger(t.Context(), database)
	must(t, err)
	defer ledger.Close()
	var allLinks []*links
	linked := func(c *compose) map[string]string {
		allLinks = append(allLinks, new(links))
		return allLinks[len(allLinks)-1].open(c)
	}
	c := startCluster(t, linked, "--max-bytes", "4GiB")
	processes := slices.Clone(c.coordinators)
	for range 2 {
		banks := c.compose.start("cluster-banks", linked(c.compose), "--db", database, "--faults", "mild", "--seed", "1")
		banks.Await("the banks are open")
		processes = append(processes, banks)
	}
	load := startTraffic(c.Site, ledger, bank.Faults{Level: bank.Mild, Seed: 1}, 60)

	dice := rand.New(rand.NewPCG(1, 1))
	process := func() *proctest.Process { return processes[dice.IntN(len(processes))] }
	server := func() *proctest.Process {
		if leader := c.awaitWhole(); dice.IntN(2) == 0 { // only one server is down at a time, as a cluster of three allows
			return c.servers[leader]
		}
		return c.servers[natsNames[dice.IntN(len(natsNames))]]
	}
	kinds := []func() (mend func()){
		func() func() { return kill(process()) },
		func() func() { return kill(server()) },
		func() func() { return allLinks[dice.IntN(len(allLinks))].cut(t) },
		func() func() { return freeze(process()) },
		func() func() { return freeze(server()) },
		func() func() { return allLinks[dice.IntN(len(allLinks))].deafen(t) },
	}
	faults, longest := 0, time.Second
	if *chaosFor > 0 {
		longest = 6 * time.Second
	}
	for end := time.Now().Add(*chaosFor); faults < len(kinds) || time.Now().Before(end); faults++ {
		load.awaitMore(t)
		mend := kinds[faults%len(kinds)]()
		time.Sleep(time.Duration(dice.Int64N(int64(longest)))) // the fault's length
		mend()
		time.Sleep(time.Duration(dice.Int64N(int64(longest))))
		for _, p := range processes {
			if p.Exited() {
				t.Fatalf("%s has stopped by itself", p.Name)
			}
		}
	}
	t.Logf("%d faults: %+v", faults, load.audit())
	verifyAll(c.Site)
}
