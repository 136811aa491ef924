"""Run what the suite's table lacks, and rewrite it. Stop it at any time: it goes on from there."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from benchmarks import common
from benchmarks.suite import page, results
from benchmarks.suite.tasks import TASKS, VARIANTS

SEEDS = range(3)


def file_of(task: str, variant: str, seed: int) -> Path:
    if variant in VARIANTS and seed in SEEDS:
        return results.HERE / f"results/{variant}/{task}.{seed}.json"
    made_by = results.identity(overrides_of(task, variant, seed))  # A trial is not for the table.
    return Path(f"outputs/suite/{made_by['code']}/{task}_{made_by['settings']}.json")


def overrides_of(task: str, variant: str, seed: int) -> list[str]:
    return results.overrides_of(task, VARIANTS.get(variant, variant), seed)


def stored(task: str, variant: str, seed: int) -> dict | None:
    file = file_of(task, variant, seed)
    return results.current(file, overrides_of(task, variant, seed))


def say(task: str, variant: str, seed: int, result: dict) -> None:
    curve = " ".join(f"{100 * TASKS[task].score([x]):3.0f}" for x in result["results"][1::2])
    print(
        f"{task} {variant} seed={seed}: {curve} -> "
        f"{page.score(task, [result]):.2f}, {result['seconds']} s",
        flush=True,
    )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--tasks", nargs="*", choices=TASKS, default=TASKS, metavar="TASK")
    parser.add_argument("--seeds", nargs="*", type=int, default=SEEDS, help="tune from 100 upwards")
    parser.add_argument(
        "--variants",
        nargs="*",
        default=VARIANTS,
        help=f"of {', '.join(VARIANTS)}, or overrides in quotes to try",
    )
    given = parser.parse_args()
    wanted = [
        (x, variant, seed)
        for seed in given.seeds
        for variant in given.variants
        for x in given.tasks
    ]
    with ProcessPoolExecutor(given.jobs, multiprocessing.get_context("spawn")) as pool:
        running = {}
        for job in wanted:
            if result := stored(*job):
                say(*job, result)
            else:
                running[pool.submit(results.run, job[0], overrides_of(*job), file_of(*job))] = job
        try:
            for future in as_completed(running):
                say(*running[future], future.result())
        finally:
            pool.shutdown(cancel_futures=True)
    if set(given.variants) <= set(VARIANTS) and set(given.seeds) <= set(SEEDS):
        found = {
            variant: {
                x: [*filter(None, (stored(x, variant, seed) for seed in SEEDS))] for x in TASKS
            }
            for variant in VARIANTS
        }
        page.write(
            {variant: by_task for variant, by_task in found.items() if any(by_task.values())}
        )


if __name__ == "__main__":
    main()
