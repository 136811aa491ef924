"""Run what the suite's tables lack, and rewrite them. Stop it at any time: it resumes."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from benchmarks import common
from benchmarks.suite import page, results
from benchmarks.suite.tasks import TASKS, VARIANTS, Variant

_REPORTED = range(100)  # Seeds from there on are for tuning.


def variant_of(name: str) -> Variant:
    return VARIANTS.get(name) or Variant(name)


def overrides_of(task: str, variant: str, seed: int) -> list[str]:
    own = variant_of(variant)
    return [*TASKS[task].overrides(own.thousand_steps), *own.overrides.split(), f"seed={seed}"]


def file_of(task: str, variant: str, seed: int) -> Path:
    if variant in VARIANTS and seed in _REPORTED:
        return results.HERE / f"results/{variant}/{task}.{seed}.json"
    made_by = results.identity(overrides_of(task, variant, seed))  # A trial is not for the table.
    return Path(f"outputs/suite/{made_by['code']}/{task}_{made_by['settings']}.json")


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
    parser.add_argument("--seeds", nargs="*", type=int, help="tune from 100 upwards")
    parser.add_argument(
        "--variants",
        nargs="*",
        default=VARIANTS,
        help=f"of {', '.join(VARIANTS)}, or overrides in quotes to try",
    )
    given = parser.parse_args()
    wanted = [
        (task, name, seed)
        for name in given.variants
        for seed in given.seeds or range(variant_of(name).seeds)
        for task in given.tasks
        if task in variant_of(name).tasks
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
    if set(given.variants) <= set(VARIANTS) and set(given.seeds or ()) <= set(_REPORTED):
        page.write(
            {
                name: {
                    task: [*filter(None, (stored(task, name, seed) for seed in _REPORTED))]
                    for task in variant.tasks
                }
                for name, variant in VARIANTS.items()
            }
        )


if __name__ == "__main__":
    main()
