"""Times the workspace tools on a generated repository: python benchmarks/workspace.py [FILES]"""

import asyncio
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from shared.settings import load_settings
from shared.tools.fence import Fence
from shared.tools.workspace import Workspace

RUNS = 5
CALLS = [
    ("search_files", {"pattern": "refreshToken"}),
    ("search_files", {"pattern": "nowhere to be found"}),
    ("search_files", {"pattern": r"func \w+Token\("}),
    ("search_files", {"pattern": "return"}),
    ("search_files", {"pattern": "refreshToken", "path": "**/*.go"}),
    ("list_files", {}),
    ("list_files", {"path": "**/file7.go"}),
    ("list_files", {"path": "**/*.go"}),
    ("read_file", {"path": "pkg0/sub0/file7.go"}),
    ("git_log", {}),
    ("git_diff", {}),
    ("git_diff", {"commit": "HEAD"}),
    ("git_diff", {"commit": "HEAD~1"}),  # it added every file
]


def make_repository(folder, files):
    """Source files of about 4 KB, 50 to a folder, and a last commit that changes one."""
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghijklmnop", k=8)) for _ in range(5000)]
    function = "func {}({} int) error {{\n\treturn {}.{}({})\n}}\n"
    functions = [function.format(*chance.sample(words, 5)) for _ in range(20_000)]
    for number in range(files):
        file = folder / f"pkg{number // 1000}/sub{number // 50}/file{number}.go"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(chance.choices(functions, k=60)))
    (folder / ".gitignore").write_text("*.log\nbuild/\n")
    git = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    git += ["-c", "gc.auto=0", "-c", "core.compression=0"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run(git + command, check=True)
    file.write_text("func refreshToken() {}\n")
    subprocess.run([*git, "commit", "-qam", "Refresh tokens"], check=True)


async def watch_loop(stalls):
    while True:
        before = time.perf_counter()
        await asyncio.sleep(0.001)
        stalls.append(time.perf_counter() - before - 0.001)


async def measure(folder):
    settings = load_settings(folder, environ={})
    tools = {tool.name: tool for tool in Workspace(Fence(folder, settings), settings.redact).tools}
    print(f"{'call':<66}{'median ms':>10}{'longest stall ms':>18}{'lines':>7}")
    for name, arguments in CALLS:
        seconds, stalls = [], [0.0]
        watcher = asyncio.create_task(watch_loop(stalls))
        for _ in range(RUNS):
            began = time.perf_counter()
            result = await tools[name].run(arguments)
            seconds.append(time.perf_counter() - began)
        watcher.cancel()
        print(
            f"{f'{name} {arguments}':<66}{statistics.median(seconds) * 1000:>10.0f}"
            f"{max(stalls) * 1000:>18.0f}{len(result.splitlines()):>7}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make_repository(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 50_000)
        asyncio.run(measure(Path(scratch)))
