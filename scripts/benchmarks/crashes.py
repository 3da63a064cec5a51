"""Kills thorough runs at seeded random moments, resumes each, and compares it with a run that was left alone.

python scripts/benchmarks/crashes.py [KILLS] [FIRST_SEED]
"""

import random
import sys
import tempfile
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[2] / "tests")
from support.crashing import exported, kill_and_resume, research
from support.flows import flowrun
from support.research import environment, team, web
from support.server import Server


def main(kills=100, seed=0):
    latency = random.Random(seed)
    model, site = Server(team(lambda: latency.uniform(0, 0.05))), Server(web)
    with tempfile.TemporaryDirectory() as folder:
        whole = Path(folder, "whole")
        flowrun(*research(whole), env=environment(model, site) | {"FLOWRUN_HOME": str(whole / "home")})
        requests, killed, wrong = len(model.asked) + len(site.asked), 0, 0
        while killed < kills:
            seed += 1
            chance, out = random.Random(seed), Path(folder, str(seed))
            # One in eight comes after the last request, while the files are written.
            moment = int(chance.uniform(0, requests * 8 / 7))
            pause = chance.uniform(0, 0.05 if moment < requests else 0.6)
            settings = environment(model, site) | {"FLOWRUN_HOME": str(out / "home")}
            if outcome := kill_and_resume(model, site, settings, out, min(moment, requests), pause):
                killed, (resumed, repeated) = killed + 1, outcome
                if resumed.returncode or repeated or exported(out) != exported(whole):
                    wrong += 1
                    print(f"seed {seed}: exit {resumed.returncode}, repeated {repeated}\n{resumed.stderr}", flush=True)
    print(f"{killed - wrong} of {killed} killed runs gave the same report and repeated no recorded call")
    return wrong


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])) > 0)
