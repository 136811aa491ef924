"""Make the runs that have no stored result yet, then write the page."""

from benchmarks import common
from benchmarks.hard_tasks import page
from benchmarks.hard_tasks.runs import TASKS, run, settings_of, stored

if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--only", nargs="*", choices=TASKS, default=TASKS, help="none: page alone")
    parser.add_argument("--steps", type=int, default=10**9, help="stop longer runs here")
    parser.add_argument("--seeds", type=int, help="how many, from 0")
    arguments = parser.parse_args()
    calls = []
    for name in arguments.only:
        steps = min(settings_of(name).train.steps, arguments.steps)
        done = [result.seed for result in stored(name) if result.curve[-1].step >= steps]
        seeds = range(arguments.seeds or TASKS[name][1])
        calls += [(run, name, seed, steps) for seed in seeds if seed not in done]
    common.in_parallel(arguments.jobs, calls)
    page.write()
