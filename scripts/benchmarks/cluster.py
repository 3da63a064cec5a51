"""Two gateways and three workers on real PostgreSQL and Temporal, with a scripted model. Linux only.

    python scripts/benchmarks/cluster.py [failures] [restarts] [scaling] [costs]

Each part takes under two minutes.
"""

import contextlib
import os
import secrets
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support import research
from support.cluster import ChainModel, Postgres, Temporal, Worker, sql, write_chain
from support.gateway import Gateway, until
from support.server import Server


class Cluster(contextlib.ExitStack):
    def open(self):
        self.runs = {}
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.model = self.enter_context(contextlib.closing(ChainModel(seconds=1)))
        self.temporal = self.enter_context(Temporal().start(wait=False))
        self.postgres = self.enter_context(Postgres().start())
        self.env = {
            "FLOWRUN_DATABASE_URL": self.postgres.url,
            "FLOWRUN_TEMPORAL_ADDRESS": self.temporal.ready().address,
        }
        self.gateways = [self.enter_context(Gateway(folder / name, env=self.env)) for name in "ab"]
        self.gateways[0].install(write_chain(folder))

    def workers(self, count, slots, env=None):
        env = self.env | (env or self.model.env) | {"FLOWRUN_SLOTS": str(slots)}
        starting = [self.enter_context(Worker(env).start(wait=False)) for _ in range(count)]
        return [worker.ready() for worker in starting]

    def start(self, count, steps):
        names = [f"run{len(self.runs) + number}" for number in range(count)]
        with ThreadPoolExecutor(4) as pool:
            ids = pool.map(lambda n: self.gateways[n % 2].start("chain", name=names[n], steps=steps), range(count))
            self.runs |= dict(zip(names, ids, strict=True))

    def sql(self, query):
        return sql(self.postgres.url, query)

    def wait(self):
        while self.sql("SELECT 1 FROM runs WHERE status IN ('queued', 'running', 'interrupted') LIMIT 1"):
            time.sleep(0.5)

    def check(self, steps):
        """Every run is read through the gateway that did not start it."""
        self.wait()
        repeats = []
        for number, (name, run_id) in enumerate(self.runs.items(), 1):
            run = self.gateways[number % 2].finish(run_id)
            assert run["status"] == "completed", run
            repeats += self.model.repeats(name, run["output"]["replies"], steps)
        lost = len(self.model.asks) - len(self.runs) * steps - len(repeats)
        print(f"  {len(self.runs)} runs right; {len(repeats)} recorded calls repeated; {lost} lost in flight")
        return repeats


def failures(cluster):
    """100 runs of 30 one-second calls. A worker is killed, one frozen until its runs move, and one more killed."""
    workers = cluster.workers(3, slots=64)

    def harm(worker, how):
        how()
        at, holding = time.time(), f"FROM runs WHERE status = 'running' AND pid = {worker.process.pid}"
        names, delays = {title.strip('"') for (title,) in cluster.sql(f"SELECT title {holding}")}, {}
        while len(delays) < len(names):
            time.sleep(0.5)
            # A run is going again once another worker makes its next call, or finds that it needs no other.
            called = [(ask.name, ask.at) for ask in cluster.model.asks if ask.at > at and ask.key != worker.key]
            for name, when in called + cluster.sql("SELECT title, updated FROM runs WHERE status = 'completed'"):
                if name.strip('"') in names:
                    delays.setdefault(name.strip('"'), when - at)
        typical, worst = statistics.median(delays.values()), max(delays.values())
        print(f"  {how.__name__}: {len(names)} orphans going again in {typical:.1f} s (median), at most {worst:.1f} s")

    cluster.start(100, steps=30)
    until(lambda: len({ask.name for ask in cluster.model.asks}) == 100)
    harm(workers[0], workers[0].kill)
    cluster.workers(1, slots=64)
    harm(workers[1], workers[1].freeze)
    workers[1].thaw()
    time.sleep(2)
    harm(workers[2], workers[2].kill)
    if repeats := cluster.check(steps=30):
        print(f"  {sum(ask.key == workers[1].key for ask in repeats)} of the repeats came from the worker that froze")


def restarts(cluster):
    """100 runs of 12 one-second calls. Each server crashes and stays down for 3 s; 20 runs come while Temporal is."""
    cluster.workers(3, slots=64)
    cluster.start(80, steps=12)
    for server in (cluster.postgres, cluster.temporal):
        time.sleep(2)
        killed, going = time.time(), cluster.sql("SELECT count(*) FROM runs WHERE status = 'running'")[0][0]
        server.kill()
        if server is cluster.temporal:
            cluster.start(20, steps=12)
        time.sleep(3)
        server.start()
        print(f"  {type(server).__name__} was down for {time.time() - killed:.1f} s, under {going} runs")
    cluster.check(steps=12)


def scaling(cluster):
    """Runs of three two-second calls, 8 slots a worker, five runs a slot, from the first request to the last end."""
    rates, cluster.model.seconds = [], 2
    for workers, more in ((1, 1), (3, 2)):
        cluster.workers(more, slots=8)
        cluster.start(workers * 8, steps=1)  # so that every worker has imported what it needs
        cluster.wait()
        started = time.time()
        cluster.start(count := workers * 8 * 5, steps=3)
        cluster.wait()
        rates.append(count * 60 / (cluster.sql("SELECT max(updated) FROM runs")[0][0] - started))
        print(f"  {workers} working: {rates[-1]:.0f} runs a minute")
    assert cluster.sql("SELECT DISTINCT status FROM runs") == [("completed",)]
    print(f"  ratio {rates[1] / rates[0]:.2f}")


def _cpu_seconds(pid):
    """With its children, living or dead."""
    try:
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        children = [
            child for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()
        ]
    except OSError:
        return 0
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(_cpu_seconds, children))


def _cpu_during(cluster, workers, action):
    """Milliseconds of CPU, by kind of process."""
    kinds = {"workers": workers, "gateways": cluster.gateways, "PostgreSQL": [cluster.postgres]}
    kinds["Temporal"] = [cluster.temporal]

    def used():
        return {kind: sum(_cpu_seconds(each.process.pid) for each in group) for kind, group in kinds.items()}

    before = used()
    action()
    after = used()
    return {kind: (after[kind] - before[kind]) * 1000 for kind in kinds}


def _show_cpu(what, spent, count, less=None):
    each = {kind: (value - (less[kind] if less else 0)) / count for kind, value in spent.items()}
    print(f"  {what}: " + ", ".join(f"{kind} {value:.2f}" for kind, value in each.items()) + " ms of CPU")


def costs(cluster):
    """What one run costs each part: while it waits for a model, while it is watched, and in all."""
    count, seconds, workers = 300, 8, cluster.workers(3, slots=100)

    def watch():
        return _cpu_during(cluster, workers, lambda: time.sleep(seconds))

    idle, cluster.model.hold_at = watch(), 0
    cluster.start(count, steps=1)
    until(lambda: len(cluster.model.held()) >= count)
    holding = watch()
    _show_cpu("a second of a run that waits for its model", holding, count * seconds, idle)
    with ThreadPoolExecutor(100) as pool:
        for number, run_id in enumerate(list(cluster.runs.values())[:100]):
            pool.submit(cluster.gateways[number % 2].finish, run_id)
        time.sleep(2)
        _show_cpu("a second of an open stream", watch(), 100 * seconds, holding)
        cluster.model.let_go()
    cluster.wait()
    _show_cpu("a run of one call", _cpu_during(cluster, workers, lambda: (cluster.start(100, 1), cluster.wait())), 100)
    for worker in workers:
        worker.kill()
    _research_costs(cluster)


def _research_costs(cluster, count=8):
    model, site = (cluster.enter_context(contextlib.closing(Server(each))) for each in (research.team(), research.web))
    workers = cluster.workers(1, slots=count, env=research.environment(model, site))
    sizes = (
        "SELECT (SELECT count(*) FROM journal), pg_total_relation_size('journal') + pg_total_relation_size('blobs'), "
        "pg_current_wal_lsn() - '0/0', (SELECT sum(number) FROM commits)"
    )

    def run(count):
        for _ in range(count):
            cluster.gateways[0].start("deep-research", request=f"{research.REQUEST} ({secrets.token_hex(2)})")
        cluster.wait()

    run(2)
    before, calls = cluster.sql(sizes)[0], len(model.asked)
    _show_cpu("a standard deep-research run", _cpu_during(cluster, workers, lambda: run(count)), count)
    assert cluster.sql("SELECT DISTINCT status FROM runs") == [("completed",)]
    after = cluster.sql(sizes)[0]
    entries, stored, logged, commits = (float(new - old) / count for old, new in zip(before, after, strict=True))
    print(f"    {(len(model.asked) - calls) / count:.0f} model calls, {entries:.0f} entries, {commits:.0f} commits")
    print(f"    {stored / 1e6:.2f} MB stored, {logged / 1e6:.2f} MB of log")


PARTS = {part.__name__: part for part in (failures, restarts, scaling, costs)}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= PARTS.keys():
        sys.exit(__doc__)
    for name in sys.argv[1:] or PARTS:
        print(f"{name}: {PARTS[name].__doc__} Load average {os.getloadavg()[0]:.1f}.", flush=True)
        with Cluster() as opened:
            opened.open()
            PARTS[name](opened)
