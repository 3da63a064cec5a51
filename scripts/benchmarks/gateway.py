"""The gateway under load: many quick deep-research runs at once, against a scripted model and a scripted web.

    python scripts/benchmarks/gateway.py [--runs 200] [--delay 1] [--kill]

Each run asks about a place of its own, whose pages hold figures of their own, and its report is checked for them.
With --kill, the server gets SIGKILL when a quarter of the model calls have come, and is started again.
Exits 1 if any run is lost or wrong.
"""

import argparse
import contextlib
import http.client
import multiprocessing
import re
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from support import research
from support.gateway import API, Gateway
from support.server import Server

PLACE = re.compile(r"place[a-j]+")
CALLS_A_RUN = 9  # about; it only decides when to kill


def place_of(number):
    """Without digits, which the audit would take for a figure."""
    return "place" + "".join("abcdefghij"[int(digit)] for digit in f"{number:04}")


def script(delay, calls, connection):
    """In a process of its own, so that it does not delay the probe of /health."""

    def planner(call):
        plan, own = research.respond(call), research.questions(PLACE.search(call.text)[0])
        return plan | {"sub_questions": [a | b for a, b in zip(plan["sub_questions"], own, strict=True)]}

    def counted():
        with calls.get_lock():
            calls.value += 1
        return delay

    model, site = Server(research.team(counted, planner=planner)), Server(research.web)
    model.handle_error = lambda *_: None  # the kill cuts some requests short
    connection.send(research.environment(model, site))
    connection.recv()


class Watch:
    """Asks /health every 20 ms, and adds up the memory of the server and its children four times a second."""

    def __init__(self, gateway):
        self.port, self.server = gateway.port, psutil.Process(gateway.process.pid)
        self.latencies, self.peak, self.cpu = {"wall time": [], "the server's CPU time": []}, {"rss": 0, "pss": 0}, {}
        self._over = threading.Event()
        self._threads = [threading.Thread(target=each, daemon=True) for each in (self._probe, self._weigh)]
        for thread in self._threads:
            thread.start()

    def _probe(self):
        """A probe that was due while another hung counts from when it was due, as a client of its own would."""
        connection, due = http.client.HTTPConnection("127.0.0.1", self.port), time.perf_counter()
        while not self._over.wait(max(0, due - time.perf_counter())):
            try:
                sent, used = time.perf_counter(), sum(self.server.cpu_times()[:2])
                connection.request("GET", "/health")
                connection.getresponse().read()
                answered, used = time.perf_counter(), sum(self.server.cpu_times()[:2]) - used
            except (OSError, http.client.HTTPException, psutil.Error):  # it has been killed
                return
            due = max(due, sent)
            while due <= answered:
                self.latencies["wall time"].append(answered - due)
                # On a busy machine, this leaves out the time for which the server had no core.
                self.latencies["the server's CPU time"].append(used * (answered - due) / (answered - sent))
                due += 0.02

    def _weigh(self):
        while not self._over.wait(0.25):
            with contextlib.suppress(psutil.Error):
                family = [self.server, *self.server.children(recursive=True)]
                sizes = [each.memory_full_info() for each in family]
                for kind, peak in self.peak.items():
                    self.peak[kind] = max(peak, sum(getattr(size, kind, 0) for size in sizes))
                self.cpu |= {(each is self.server, each.pid): sum(each.cpu_times()[:2]) for each in family}

    def stop(self):
        self._over.set()
        for thread in self._threads:
            thread.join()

    def report(self):
        own, children = (sum(cpu for (is_own, _), cpu in self.cpu.items() if is_own == each) for each in (True, False))
        print(f"CPU: the server {own:.1f} s, its children {children:.1f} s; load average {psutil.getloadavg()[0]:.1f}")
        print(f"peak memory with children: RSS {self.peak['rss'] / 1e6:.0f} MB, PSS {self.peak['pss'] / 1e6:.0f} MB")
        for clock, seconds in self.latencies.items():
            cuts, worst = statistics.quantiles(seconds, n=100, method="inclusive"), max(seconds)
            print(f"/health in {clock}: median {cuts[49]:.3f} s, 99th percentile {cuts[98]:.3f} s, worst {worst:.3f} s")


def fault_in(gateway, run_id, place):
    reply = gateway.http.get(f"{API}/runs/{run_id}")
    if not reply.is_success:
        return "lost"
    run = reply.json()
    if run["status"] != "completed":
        return f"{run['status']}: {run['error']}"
    report = run["output"]["response"]
    if set(PLACE.findall(report)) != {place}:
        return "names another run's place"
    pages = (f"{topic}-{place}-{number}" for topic in research.TOPICS for number in range(12))
    own = {figure for page in pages for figure in re.findall(r"\w+ reached \d+", research.page_text(page))}
    reported = set(re.findall(r"\w+ reached \d+", report))
    if not reported or reported - own:
        return "has no figures, or another run's"
    return "" if len(run["artifacts"]) == 8 else f"has {len(run['artifacts'])} files"


def load(gateway, places, calls, kill):
    def start(place):
        return gateway.start("deep-research", request=f"How do sodium-ion batteries fare in {place}?", effort="quick")

    def going():
        statuses = Counter(run["status"] for run in gateway.get("/runs", limit=1000)["items"])
        return statuses["queued"] + statuses["running"] + statuses["interrupted"]

    with ThreadPoolExecutor(50) as pool:
        runs = dict(zip(pool.map(start, places), places, strict=True))
    print(f"{len(runs)} accepted, of which {going()} are going")
    if kill:
        while calls.value < len(runs) * CALLS_A_RUN / 4 and going():
            time.sleep(0.2)
        print(f"killed after {calls.value} model calls, with {going()} runs going")
        gateway.restart()
    while going():
        time.sleep(0.5)
    return runs


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=200, help="at most 1,000")
    parser.add_argument("--delay", type=float, default=1, help="seconds that each model call takes")
    parser.add_argument("--kill", action="store_true")
    options = parser.parse_args()
    calls, (here, there) = multiprocessing.Value("i"), multiprocessing.Pipe()
    multiprocessing.Process(target=script, args=(options.delay, calls, there), daemon=True).start()
    with tempfile.TemporaryDirectory() as home, Gateway(home, env=here.recv()) as gateway:
        gateway.http.get("/health")
        watch, started = Watch(gateway), time.perf_counter()
        runs = load(gateway, [place_of(number) for number in range(options.runs)], calls, options.kill)
        seconds = time.perf_counter() - started
        watch.stop()
        faults = Counter(fault_in(gateway, *run) for run in runs.items())
    print(f"{faults.pop('', 0)} of {len(runs)} right, in {seconds:.1f} s, with {calls.value} model calls")
    for fault, count in faults.items():
        print(f"  {count} {fault}")
    if not options.kill:
        watch.report()
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
