"""Every function, command and report, on an input of a usual size and on one that is ten times as large in one way.

Name shapes or jobs to time only those, as in `python -m benchmarks.speed.sweep strata groups sizing`. The yardstick of
a function is a Polars group-by to case means, that of a command is parsing the cases' JSON, and that of a report is
papermill on an empty notebook. Commands on a folder run in this process, so their times leave out Python's start.
The last column is the most memory that a job added at the larger size. The whole run takes about eight minutes.
"""

import gc
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import nbformat
import polars as pl

import goldkit as gk
from benchmarks.speed import simulated
from goldkit._cli import cli
from goldkit._reports.catalog import report_names
from goldkit._reports.kernel import tune_process

PAIR = {"baseline": "system-0", "candidate": "system-1"}
READING = {
    "grades": {"scale": (1, 5), "lower_is_better": False},
    "shares": {"scale": (0, 1)},
    "latency": {"metrics": {"score": {"lower_is_better": True, "statistic": "p95", "unit": "ms"}}},
}


def needed(name, job):
    """A job that later ones build on, so that it is done even where it is not timed."""
    done = []

    def once():
        done.append(name)
        return job()

    yield name, once
    if not done:
        job()


def on_results(rules=1, **shape):
    frame = simulated.results(**shape)
    options = READING.get(shape.get("kind"), {})
    if "measures" in shape:
        options = {
            "metrics": {"score": {}} | {name: {"lower_is_better": True} for name in frame.columns if "cost" in name}
        }
    runs = gk.read_runs(frame, **options)
    yield "yardstick", lambda: frame.group_by("system", "case_id").agg(pl.col("run").mean())
    yield "read_runs", partial(gk.read_runs, frame, **options)
    yield "health", partial(gk.health, runs=runs)
    yield "cases", lambda: gk.cases(runs)._repr_html_()
    if "nights" in shape:
        yield "trend", partial(gk.trend, runs, alarm=True, as_of=frame["date"].max())
        if "versions" in shape:
            yield "bridge", partial(gk.bridge, runs, **PAIR)
        return
    for question in (gk.scores, gk.rank):
        yield question.__name__, partial(question, runs)
    for question in (gk.compare, gk.explain, gk.sizing, gk.sizing_explorer):
        yield question.__name__, partial(question, runs, **PAIR)
    for question in (gk.variance, gk.coverage):
        yield question.__name__, partial(question, runs, system="system-1")
    size = frame["case_id"].n_unique() // 5
    yield "subset", partial(gk.subset, runs, size=size)
    yield "sizing/budget", partial(gk.sizing, runs, **PAIR, budget=10 * size)
    yield "sizing/calls", partial(gk.sizing, runs, **PAIR, calls=20 * size)
    relative = {"require": "no_worse", "margin": "10%"}
    rule = relative if shape.get("kind") in READING else relative | {"margin": 0.1}
    policy = [rule | {"margin": f"{5 + number / 10}%"} for number in range(rules)]
    policy += [rule | {"stratum": "*"}, rule | {"slice": "*"}]
    policy += [relative | {"metric": f"cost_{number}"} for number in range(shape.get("measures", 0))]
    if "classes" in shape:
        policy.append({"require": "min_rate", "rate": 0.5, "label": "*", "statistic": "f1"})
    yield "release", partial(gk.release, None, runs, **PAIR, policy={"rules": policy})
    yield "sizing/policy", partial(gk.sizing, runs, **PAIR, policy={"rules": policy})


def on_labels(**shape):
    frame = simulated.labels(**shape)
    options = {"scale": (1, 5)} if shape.get("kind") == "grades" else {}
    ratings = gk.read_ratings(frame, **options)
    yield "yardstick", lambda: frame.group_by("system", "case_id").agg(pl.col("length").mean())
    yield "read_ratings", partial(gk.read_ratings, frame, **options)
    yield "calibration", partial(gk.calibration, ratings, sampling="random")
    yield "cases", lambda: gk.cases(ratings)._repr_html_()
    size = frame["case_id"].n_unique() // 10
    yield from needed("label_sheet", partial(gk.label_sheet, ratings, size=size, raters=["a", "b"], out="sheet.xlsx"))
    yield "labeller", partial(gk.labeller, "sheet.xlsx", rater="a")


def on_arrays(cases):
    frame = simulated.results(cases, systems=2, repeats=1, groups=cases // 3, words=1)
    old, new = frame.partition_by("system")
    yield "yardstick", lambda: frame.group_by("group").agg(pl.col("score").mean())
    yield "mean_interval", partial(gk.stats.mean_interval, old["score"], groups=old["group"])
    yield "paired_interval", partial(gk.stats.paired_interval, old["score"], new["score"], groups=old["group"])


def command(line):
    thresholds = gc.get_threshold()
    tune_process()
    try:
        cli(line.split(), prog_name="goldkit")
    except SystemExit as end:
        if end.code == 2:
            raise gk.GoldkitError(sys.stderr.getvalue()) from None
    finally:
        gc.set_threshold(*thresholds)


def steps(*lines):
    for line in lines:
        yield from needed(line.partition(" golden")[0], partial(command, line))


def git(line):
    person = ["-c", "user.name=simulated", "-c", "user.email=simulated@example.invalid"]
    subprocess.run(["git", *person, *line.split()], capture_output=True, check=line.split()[0] != "merge")


def write_cases(**shape):
    """The cases to adopt, a tenth as many to propose, a system's outputs, and traffic and a prompt that hold some."""
    cases = list(simulated.golden(**shape))
    drafts = [case | {"id": f"new-{case['id']}"} for case in simulated.golden(**shape | {"seed": 1})][::10]
    for name, rows in (("adopted", cases), ("drafts", drafts)):
        Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    pl.DataFrame({"id": [case["id"] for case in drafts], "verdict": "accept"}).write_csv("verdicts.csv")
    outputs = [{"case_id": case["id"], "output": simulated.oracle(place)[1]} for place, case in enumerate(cases)]
    pl.DataFrame(outputs).write_csv("outputs.csv")
    messages = [*simulated.golden(**shape | {"cases": 2 * len(cases), "seed": 2}), *cases[::20]]
    pl.DataFrame(messages).select("input", "stratum").write_csv("traffic.csv")
    Path("prompt.txt").write_text("\n".join(case["input"] for case in cases[::5]), encoding="utf-8")
    return len(cases)


def on_folder(versions=1, **shape):
    """One folder's life, with a merge of two reviewers' branches."""
    count = write_cases(**shape)
    yield "yardstick", lambda: list(map(json.loads, Path("adopted.jsonl").read_text(encoding="utf-8").splitlines()))
    yield from steps("init golden --from adopted.jsonl", "split golden", "tag golden")
    for number in range(1, versions):
        command(f"case deprecate golden case-{number + 10} --by a --reason old")
        command("tag golden")
    yield from steps("case propose golden --from drafts.jsonl --by author")
    yield "review_queue", partial(gk.review_queue, "golden", reviewer="a")
    for line in ("init -b main", "add golden", "commit -m drafts", "switch -c other"):
        git(line)
    command("case review golden --from verdicts.csv --by a")
    git("commit -am first")
    git("switch main")
    yield from steps("case review golden --from verdicts.csv --by b")
    git("commit -am second")
    git("merge other")
    yield from steps(
        "merge golden",
        "case dispute golden case-1 --by a --reason unclear",
        "case resolve golden case-1 --by c --cause ambiguous_input --outcome keep --rationale clear",
        "case deprecate golden case-2 --by a --reason old",
        "case supersede golden case-5 --id case-5b --set expected=yes --by a",
        "case amend golden case-4 --set why_this_exists=Typos --by a --reason typo",
        "case redact golden case-3 --by a --reason asked --yes",
    )
    yield from needed("tag/again", partial(command, "tag golden"))
    lines = {
        "case list": "case list golden",
        "case show": "case show golden case-1",
        "check": "check golden",
        "check/against": "check golden --against traffic.csv",
        "diff": "diff golden --old 1.0.0",
        "export": "export golden --use release_gate --out exported.jsonl",
        "split/rotate": "split golden --rotate --dry-run",
        "repair": "repair golden --by a",
        "grade": "grade golden outputs.csv --out graded.csv",
        "sample": "sample traffic.csv --dataset golden --per-stratum 10 --out drawn.csv",
        "sample/gaps": f"sample traffic.csv --dataset golden --gaps {count // 20} --out gaps.csv",
        "false-alarm": "false-alarm golden --case case-0 --other traffic.csv:2 --kind near --reason harmless",
    }
    for name, line in lines.items():
        yield name, partial(command, line)
    yield "read_dataset", partial(gk.read_dataset, "golden")
    yield "read_policy", partial(gk.read_policy, {"rules": [{"require": "all_pass"}]}, dataset="golden")
    yield "health", partial(gk.health, "golden")
    yield "cases", lambda: gk.cases(gk.read_dataset("golden"))._repr_html_()
    yield "leakage", partial(gk.leakage, "golden", "traffic.csv")
    yield "leakage/text", partial(gk.leakage, "golden", "prompt.txt")
    yield "coverage", partial(gk.coverage, "golden", traffic="traffic.csv")
    runs = simulated.results(count).select("case_id", "system", "run", "score")
    policy = {"rules": [{"require": "no_worse", "margin": 0.1, "stratum": "*"}]}
    yield "release", partial(gk.release, "golden", runs, **PAIR, policy=policy)


def python(line):
    done = subprocess.run([sys.executable, "-m", *line.split()], capture_output=True, text=True)
    if done.returncode == 2:
        raise gk.GoldkitError(done.stderr)


def report(name, flags):
    python(f"goldkit report {name} {flags}")
    return Path(f"reports/{name}.html")


def on_reports(cases, strata, systems, nights):
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("")]), "empty.ipynb")
    yield "yardstick", partial(python, "papermill empty.ipynb out.ipynb -k python3")
    write_cases(cases=cases, strata=strata)
    command("init golden --from adopted.jsonl")
    command("tag golden")
    simulated.results(cases, systems, strata=strata).write_csv("runs.csv")
    simulated.results(cases, systems, repeats=1, strata=strata, nights=nights, versions=2).write_csv("history.csv")
    simulated.labels(cases, cases // 5, strata=strata).write_csv("ratings.csv")
    pl.read_csv("runs.csv").drop("stratum", "slices", "input").write_csv("gated.csv")
    Path("policy.toml").write_text(
        '[[release.rules]]\nrequire = "no_worse"\nmargin = 0.1\nstratum = "*"\n', encoding="utf-8"
    )
    pair = "--baseline system-0 --candidate system-1"
    flags = dict.fromkeys(report_names(), "--runs runs.csv") | {
        "bridge": f"--runs history.csv {pair}",
        "calibration": "--ratings ratings.csv --sampling random",
        "compare": f"--runs runs.csv {pair}",
        "coverage": "--runs runs.csv --system system-1 --traffic traffic.csv",
        "health": "--dataset golden --runs gated.csv",
        "leakage": "--dataset golden --against traffic.csv",
        "release": f"--dataset golden --runs gated.csv --policy policy.toml {pair}",
        "sizing": f"--runs runs.csv {pair}",
        "trend": "--runs history.csv",
        "variance": "--runs runs.csv --system system-1",
    }
    yield from needed("report/release", partial(report, "release", flags.pop("release")))
    yield "sign", partial(python, "goldkit sign golden --by a --decision ship --rationale sound")
    yield "verify", partial(python, "goldkit verify golden gated.csv")
    for name in flags:
        yield f"report/{name}", partial(report, name, flags[name])
    Path("plan.toml").write_text('[defaults]\nruns = "runs.csv"\n[[reports]]\nreport = "scores"\n', encoding="utf-8")
    yield "run", partial(python, "goldkit run plan.toml --out nightly")


# Each shape's jobs, what grows tenfold, and what stays as it is.
SHAPES = {
    "many-cases": (on_results, {"cases": 2000}, {}),
    "strata": (on_results, {"cases": 600, "strata": 20}, {}),
    "slices": (on_results, {"cases": 600, "slices": 20}, {}),
    "systems": (on_results, {"systems": 10}, {}),
    "repeats": (on_results, {"repeats": 5}, {}),
    "groups": (on_results, {"cases": 2000, "groups": 700}, {}),
    "measures": (on_results, {"measures": 3}, {}),
    "classes": (on_results, {"cases": 1000, "classes": 20}, {}),
    "rules": (on_results, {"rules": 10}, {}),
    "long-texts": (on_results, {"words": 200}, {}),
    "errored": (on_results, {"cases": 1000}, {"errored": 0.3}),
    "ragged": (on_results, {"cases": 1000, "groups": 400}, {"systems": 6, "repeats": 4, "absent": 0.5}),
    "tiny-strata": (on_results, {"cases": 100, "strata": 40}, {}),
    "errored-strata": (on_results, {"cases": 600, "strata": 20, "groups": 200}, {"errored": 0.05}),
    "sparse-systems": (on_results, {"systems": 20, "cases": 200}, {"absent": 0.95, "repeats": 1}),
    "own-runs": (on_results, {"cases": 300}, {"own_runs": True}),
    "copies": (on_results, {"cases": 1000}, {"originals": 5, "words": 25}),
    "worded-scores": (on_results, {"cases": 1000}, {"kind": "words", "repeats": 1}),
    "grades": (on_results, {"cases": 1000}, {"kind": "grades"}),
    "shares": (on_results, {"cases": 1000}, {"kind": "shares"}),
    "latency": (on_results, {"cases": 2000}, {"kind": "latency"}),
    "nights": (on_results, {"nights": 30}, {"cases": 300, "repeats": 1}),
    "ragged-nights": (on_results, {"nights": 30}, {"cases": 300, "groups": 100, "absent": 0.2, "errored": 0.1}),
    "latency-nights": (on_results, {"nights": 30}, {"cases": 300, "repeats": 1, "kind": "latency"}),
    "versions": (on_results, {"nights": 9, "versions": 3}, {"repeats": 1}),
    "fresh-cases": (on_results, {"nights": 6, "versions": 6}, {"cases": 200, "systems": 2, "swapped": 1}),
    "history-cases": (on_results, {"cases": 1000, "strata": 8}, {"nights": 10, "versions": 2, "repeats": 1}),
    "history-systems": (on_results, {"systems": 5}, {"nights": 10, "versions": 2, "repeats": 1}),
    "labels": (on_labels, {"cases": 2000, "labelled": 300}, {}),
    "label-groups": (on_labels, {"cases": 2000, "labelled": 300, "groups": 700, "strata": 8}, {}),
    "label-systems": (on_labels, {"systems": 2}, {}),
    "label-nights": (on_labels, {"cases": 1000, "labelled": 200, "nights": 5}, {}),
    "label-grades": (on_labels, {"cases": 2000, "labelled": 300}, {"kind": "grades"}),
    "label-shares": (on_labels, {"cases": 2000, "labelled": 300}, {"kind": "shares"}),
    "label-pairs": (on_labels, {"cases": 2000, "labelled": 300}, {"kind": "pairs", "systems": 1}),
    "label-classes": (on_labels, {"cases": 1000, "labelled": 200, "classes": 10}, {"kind": "classes"}),
    "raters": (on_labels, {"humans": 4}, {"absent": 0.5}),
    "crowd": (on_labels, {"humans": 30, "cases": 300, "labelled": 200}, {"absent": 0.95}),
    "label-amounts": (on_labels, {"cases": 2000, "labelled": 500}, {"kind": "latency"}),
    "judges": (on_labels, {"judges": 2}, {}),
    "criteria": (on_labels, {"criteria": 3}, {}),
    "arrays": (on_arrays, {"cases": 50_000}, {}),
    "folder": (on_folder, {"cases": 1000, "strata": 8}, {}),
    "folder-templated": (on_folder, {"cases": 500}, {"words": 6, "templated": True}),
    "folder-copies": (on_folder, {"cases": 400}, {"originals": 5}),
    "folder-texts": (on_folder, {"words": 100}, {"cases": 200}),
    "folder-versions": (on_folder, {"versions": 3}, {"cases": 500}),
    "reports": (on_reports, {"cases": 1000, "strata": 8}, {"systems": 4, "nights": 10}),
}


def spent():
    """CPU seconds of this process and of those that it has waited for."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def memory(line):
    """In MB. Only Linux tells."""
    with suppress(OSError):
        return int(Path("/proc/self/status").read_text(encoding="utf-8").partition(line)[2].split()[0]) / 1024
    return float("nan")


def measured(job):
    """CPU seconds with empty caches, the most memory that the job added, and a page's size or a refusal."""
    for name, module in list(sys.modules.items()):
        if name.startswith(("goldkit._stats", "goldkit._dataset")):
            for value in vars(module).values():
                getattr(value, "cache_clear", lambda: None)()
    gc.collect()
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")  # Starts the peak afresh.
    held, start = memory("VmRSS:"), spent()
    try:
        made = job()
        remark = f"a page of {made.stat().st_size / 1e3:.0f} kB" if isinstance(made, Path) else ""
    except gk.GoldkitError as error:
        remark = f"refused: {error}".splitlines()[0][:150]
    return spent() - start, memory("VmHWM:") - held, remark


def sweep(shape, factor, wanted):
    """Each wanted job's name and what was measured, the yardstick first."""
    jobs, grown, fixed = SHAPES[shape]
    sizes = {name: size * factor for name, size in grown.items()}
    quiet = io.StringIO()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(quiet), redirect_stderr(quiet):
        for name, job in jobs(**sizes, **fixed):
            quiet.seek(0)
            quiet.truncate()
            if name == "yardstick":
                yield name, min(measured(job) for _ in range(3))
            elif not wanted or wanted & {name, *name.split("/")}:
                yield name, measured(job)


def main(names):
    shapes = [name for name in names if name in SHAPES] or SHAPES
    wanted = set(names) - set(SHAPES)
    # So that no job pays for an import.
    for name in ("scipy.stats", "altair", *(each.name for each in walk_packages(gk.__path__, "goldkit."))):
        if name != "goldkit.__main__":
            import_module(name)
    gc.freeze()
    print(f"{'':36} {'usual':>7} {'tenfold':>7} {'growth':>7} {'× yardstick':>11} {'MB':>5}")
    for shape in shapes:
        usual = dict(sweep(shape, 1, wanted))
        large = sweep(shape, 10, wanted)
        _, (yardstick, *_) = next(large)
        for name, (seconds, peak, remark) in large:
            before = usual[name][0]
            figures = f"{before:7.2f} {seconds:7.2f} {seconds / before:7.1f} {seconds / yardstick:11.1f} {peak:5.0f}"
            print(f"{shape:17}{name:19} {figures}  {remark}".rstrip(), file=sys.__stdout__, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
