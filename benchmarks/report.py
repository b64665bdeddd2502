"""What a report costs to make and to open, in processor time, which a busy machine changes little.

Usage: python -m benchmarks.report RESULTS_DIR...   (needs `chromium` on PATH)
"""

import resource
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from tests.browser.conftest import QUIET

PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def children_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(results: str, out: Path, tab: Page) -> str:
    before = children_s()
    command = [
        sys.executable,
        "-c",
        "from steadfence.cli import main; main()",
        "report",
        results,
        "--out",
        str(out),
    ]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    made_s = children_s() - before
    session = tab.context.new_cdp_session(tab)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy_s() -> float:
        tab.evaluate(PAINTED)
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    tab.goto(out.as_uri(), timeout=0)
    opened_s = busy_s()
    tab.evaluate("document.querySelector('#devices .row').click()")
    return (
        f"{results}: {out.stat().st_size / 1e6:.1f} MB, made in {made_s:.1f} s, "
        f"opens in {opened_s:.1f} s, shows a device in {busy_s() - opened_s:.2f} s"
    )


if __name__ == "__main__":
    with sync_playwright() as playwright, TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for number, folder in enumerate(sys.argv[1:] or sys.exit(__doc__)):
            with browser.new_page() as page:
                print(measure(folder, Path(scratch, f"{number}.html"), page))
