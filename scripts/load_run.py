"""Eight sessions in two workspaces at once, through their services, with collection running.

Prints the counts and the services' memory as JSON. Fails if a call fails or an entry is lost.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, wait
from multiprocessing import get_context
from pathlib import Path

import psutil

import backtrail
from backtrail.service import client
from backtrail.service.environment import find_places
from backtrail.upkeep.keeper import Keeper

SESSIONS = 8
STEPS_PER_TURN = 10
FILES_PER_SESSION = 25


def version(session, step):
    return f"{session} step {step}\n".encode() * 50


def file_of(session, step):
    return f"{session}/file{step % FILES_PER_SESSION}.txt"


def work(home, root, session, steps):
    """Returns each turn's id, and each step's seconds."""
    turns, seconds = [], []
    with backtrail.open(root, home=home, service=True) as ws:
        for first in range(0, steps, STEPS_PER_TURN):
            turns.append(ws.recorder.begin_turn(f"from step {first}", session))
            for step in range(first, first + STEPS_PER_TURN):
                path, started = file_of(session, step), time.perf_counter()
                ws.recorder.begin_step(backtrail.ToolCall(tool="edit", paths=(path,)), session)
                (root / path).write_bytes(version(session, step))
                ws.recorder.end_step("", backtrail.Outcome(), session)
                seconds.append(time.perf_counter() - started)
            ws.recorder.end_turn(session)
    return turns, seconds


def check(ws, session, turns):
    """Every turn is there with every step, and left its files as the session wrote them."""
    log = ws.log(session=session, steps=True)[::-1]
    assert [entry.id for entry in log] == turns, f"{session} lost a turn"
    for number, entry in enumerate(log):
        steps = range(number * STEPS_PER_TURN, (number + 1) * STEPS_PER_TURN)
        recorded = [[file.path for file in step.files] for step in entry.steps]
        assert recorded == [[file_of(session, step)] for step in steps], f"turn {entry.id}"
        for step in steps:
            assert ws.show(entry.id, file_of(session, step)) == version(session, step)
    assert ws.rollback(turns[0], session=session).exit_code == 0
    assert not any((ws.root / session).iterdir()), f"{session} was not rolled back"


def make_garbage(keeper, root):
    (root / "junk").write_bytes(os.urandom(500_000))
    with backtrail.open(root, home=keeper.places.home, service=False) as ws:
        ws.recorder.delete_save(ws.save())


def run(base, steps):
    home, keeper = base / "state", Keeper(find_places(base / "state"))
    roots = {f"session{n}": base / f"project{n % 2}" for n in range(SESSIONS)}
    for session, root in roots.items():
        (root / session).mkdir(parents=True)
    (base / "garbage").mkdir()
    opened = {root: backtrail.open(root, home=home, service=True) for root in set(roots.values())}
    services = [psutil.Process(ws.status().service) for ws in opened.values()]
    memory, collections, freed = [], 0, 0
    with ProcessPoolExecutor(SESSIONS, get_context("spawn")) as pool:
        jobs = {s: pool.submit(work, home, root, s, steps // SESSIONS) for s, root in roots.items()}
        while wait(jobs.values(), timeout=0.2).not_done:
            make_garbage(keeper, base / "garbage")
            freed += keeper.collect().freed
            collections += 1
            entries = sum(info.entries for info in keeper.workspaces(sizes=False))
            memory.append((entries * STEPS_PER_TURN, max(s.memory_info().rss for s in services)))
    assert all(service.is_running() for service in services), "a service was replaced"
    for session, job in jobs.items():
        check(opened[roots[session]], session, job.result()[0])
    assert keeper.verify().ok
    seconds = [each for job in jobs.values() for each in job.result()[1]]
    marks = [steps * fifth // 5 for fifth in range(1, 6)]
    return {
        "steps": len(seconds),
        "turns": sum(len(job.result()[0]) for job in jobs.values()),
        "collections": collections,
        "objects freed": freed,
        "median step ms": round(statistics.median(seconds) * 1000),
        "slowest step ms": round(max(seconds) * 1000),
        "larger service's MB, by steps": {
            mark: round(min(memory, key=lambda at: abs(at[0] - mark))[1] / 1e6, 1) for mark in marks
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000, help="a multiple of 80")
    with tempfile.TemporaryDirectory() as name:
        base = Path(name).resolve()
        try:
            print(json.dumps(run(base, parser.parse_args().steps), indent=2))
        finally:
            client.stop_all(find_places(base / "state"))


if __name__ == "__main__":
    main()
