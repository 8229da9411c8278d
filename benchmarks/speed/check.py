"""`goldkit check` on a folder of 100,000 cases and two versions, beside only parsing the same lines of JSON."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CASES, STRATA = 100_000, 50
MOST_SECONDS, MOST_BYTES = 15, 1e9
PARSE = "import json, sys; cases = [json.loads(line) for line in open(sys.argv[1], encoding='utf-8')]"


def case(number: int) -> dict[str, object]:
    question = f"Order A-{number} came {number % 60} days ago, and the lid is cracked. Can I still send it back? "
    return {
        "id": f"case-{number:06}",
        "status": "accepted",
        "stratum": f"stratum-{number % STRATA}",
        "slices": [f"slice-{number % 7}"],
        "input": {"message": question * 2, "documents": [f"kb-{number % 300}"]},
        "expected": {"kind": "fields", "fields": {"order": f"A-{number}", "route": "return"}},
        "why_this_exists": "Guards against promising a return after its window has closed.",
        "provenance": {"source": "synthetic", "captured": "2026-01-15", "captured_by": "simulated-c"},
        "policy_refs": ["returns-policy@v3"],
        "reviewers": ["simulated-a", "simulated-b"],
        "last_reviewed": "2026-02-02",
        "group": f"customer-{number // 3}",
        "split": ("development", "validation", "holdout")[number // 3 % 3],
        "privacy": {"sensitivity": "synthetic"},
    }


def run(*words: object) -> tuple[float, float, bytes]:
    """A fresh process's CPU seconds, peak bytes and output."""
    with subprocess.Popen(
        [sys.executable, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as child:
        output = child.stdout.read()
        usage = os.wait4(child.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), output


def main() -> bool:
    with tempfile.TemporaryDirectory() as place:
        folder, cases = Path(place), Path(place, "cases.jsonl")
        with cases.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(case(number)) + "\n" for number in range(CASES))
        steps = {
            "init": run("-m", "goldkit", "init", folder),
            "first tag": run("-m", "goldkit", "tag", folder),
            "case deprecate": run("-m", "goldkit", "case", "deprecate", folder, "case-000001", "--by=a", "--reason=-"),
            "second tag": run("-m", "goldkit", "tag", folder),
        }
        # One answer is changed by hand, so that a check which skipped the snapshots would fail here.
        cases.write_bytes(cases.read_bytes().replace(b'"order": "A-77777"', b'"order": "A-0"'))
        seconds, peak, output = steps["check"] = run("-m", "goldkit", "check", folder, "--json")
        bare = sorted(run("-c", PARSE, cases)[0] for _ in range(3))[1]
        print(f"{CASES:,} cases, {cases.stat().st_size / 1e6:.0f} MB")
    for name, (took, held, _) in steps.items():
        print(f"{name:16} {took:5.1f} CPU s {held / 1e6:5.0f} MB {took / bare:5.1f} × parsing the JSON")
    errors = [(row["code"], row["case_id"]) for row in json.loads(output)["table"] if row["severity"] == "error"]
    print(f"Errors found: {errors}")
    return seconds < MOST_SECONDS and peak < MOST_BYTES and errors == [("edited", "case-077777")]


if __name__ == "__main__":
    sys.exit(not main())
