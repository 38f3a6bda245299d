import os
import random
import sys

import pytest

from shared.errors import SetupError
from shared.tools import git as git_module
from tests.tools.desk import API_KEY, call, commit, git, write

SECRET = "hunter2"
KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}\n-----END OPENSSH PRIVATE KEY-----\n"
OPEN = {
    ".gitignore": "*.log\nbuild/\n!keep.log\n!.env\n",
    "main.go": "package main\n\nfunc Refresh() {}\n",
    "keep.log": "kept\n",
    "api/.gitignore": "local.yml\n",
    "api/说明 1.md": "刷新令牌\n",
    "api/parse.go": 'const header = "-----BEGIN RSA PRIVATE KEY-----"\n',
    "local.yml": "open\n",
}
PRIVATE = {
    **dict.fromkeys(
        [
            ".env", "api/.ENV.local", "api/prod.env", ".envs/prod", "mcp.json", "tls/Server.PEM",
            "id_ed25519", ".aws/credentials", "debug.log", "build/out.txt", "api/local.yml",
            "api/deep/local.yml",
        ],
        f"{SECRET}\n",
    ),
    "deploy": KEY,
    "account.json": f'{{"key": "-----BEGIN PRIVATE KEY-----\\n{SECRET * 9}"}}\n',
}  # fmt: skip
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links, FIFOs or sh")


@pytest.fixture
def project(tmp_path):
    write(tmp_path, {"outside.txt": SECRET, "project-two/file.txt": SECRET})
    write(tmp_path / "project", OPEN | PRIVATE)
    return tmp_path / "project"


@pytest.fixture
async def desk(desk_with, project):
    return await desk_with("workspace: ../project")


async def everything_about(desk, path):
    kit = await desk.kit()
    calls = [call(tool, path=path) for tool in ("read_file", "list_files", "git_log", "git_diff")]
    calls += [
        call("search_files", pattern=".", path=path),
        call("git_diff", commit="HEAD", path=path),
    ]
    return "\n".join(await kit.run(calls))


async def test_lists_searches_and_reads(desk):
    assert (
        await desk.use("list_files", path="api")
        == "api/.gitignore\napi/deep/\napi/parse.go\napi/说明 1.md"
    )
    assert await desk.use("list_files", path="*.go") == "api/parse.go\nmain.go"
    assert await desk.use("search_files", pattern=r"func \w+\(") == "main.go:3: func Refresh() {}"
    assert await desk.use("search_files", pattern="refresh", path="**/*.go") != "No matches."
    assert await desk.use("search_files", pattern="REFRESH") == "No matches."
    assert (
        await desk.use("search_files", pattern="令牌", path="api/*.md")
        == "api/说明 1.md:1: 刷新令牌"
    )
    assert (
        await desk.use("read_file", path="main.go", start="2", end=3) == "2\t\n3\tfunc Refresh() {}"
    )
    assert await desk.use("read_file", path="keep.log") == "1\tkept"
    assert await desk.use("read_file", path="api/../local.yml") == "1\topen"
    assert "const header" in await desk.use("read_file", path="api/parse.go")


@pytest.mark.parametrize("repository", ["none", "own", "above"])
async def test_no_tool_shows_a_private_file(desk, project, repository):
    if repository != "none":
        commit(project if repository == "own" else project.parent, {})
        write(project, {name: f"{text}{SECRET}\n" for name, text in PRIVATE.items()})
        write(project, {"main.go": "package changed\n"})
    for path in [*PRIVATE, "", "api", "**", "*.env", ".git/config", "..", "../outside.txt"]:
        assert SECRET not in await everything_about(desk, path), path
    listing = (await desk.use("list_files")).splitlines()
    assert set(OPEN) <= set(listing)
    assert set(PRIVATE) & set(listing) == {"deploy", "account.json"}  # their names say nothing
    if repository != "none":
        assert "+++ b/main.go\n" in await desk.use("git_diff", commit="HEAD")
        assert "+package changed" in await desk.use("git_diff")


async def test_no_spelling_of_a_path_leaves_the_folder(desk, project):
    steps = ["..", ".", "", "api", "project", "project-two", "build", "*", "**", ":(top)", "~"]
    ends = ["outside.txt", "file.txt", ".env", ".Env", "out.txt", "debug.log", "*", "\0", "x" * 999]
    chance = random.Random(7)
    for _ in range(15):
        kit = await desk.kit()
        starts = chance.choices(["", "", f"{project}/", f"{project.parent}/"], k=6)
        paths = [
            start + "/".join([*chance.choices(steps, k=chance.randrange(4)), chance.choice(ends)])
            for start in starts
        ]
        calls = [call("read_file", path=path) for path in paths]
        calls += [call("search_files", pattern="hunter", path=path) for path in paths]
        for result in await kit.run(calls):
            assert result == "No matches." or result.startswith("Error:")
            assert " broke " not in result
    assert "package main" in await desk.use("read_file", path=str(project / "main.go"))


async def test_a_glob_lists_empty_and_binary_files(desk, project):
    write(project, {"art/empty.png": "", "art/logo.png": b"\0"})
    assert await desk.use("list_files", path="*.png") == "art/empty.png\nart/logo.png"


async def test_secrets_are_not_even_searched(desk, project):
    """If they were, the hint about more matches would tell what they hold."""
    write(project, dict.fromkeys([".env", ".aws/credentials", "a/.SSH/b/c"], "hunter2\n" * 300_000))
    assert await desk.use("search_files", pattern="^hunter2") == "No matches."


async def test_absent_and_forbidden_look_the_same(desk):
    forbidden = await desk.use("read_file", path="debug.log")
    assert forbidden == (await desk.use("read_file", path="other.txt")).replace(
        "other.txt", "debug.log"
    )


@posix_only
async def test_links_and_special_files(desk, project):
    links = {"out": "../outside.txt", "up": "..", "conf": ".env", "logs": "build", "loop": "loop"}
    for name, target in (links | {"alias.go": "main.go"}).items():
        (project / name).symlink_to(target)
    commit(project, {})
    os.mkfifo(project / "pipe")
    for path in [*links, "up/outside.txt", "logs/out.txt", "up/*", "pipe", ""]:
        shown = await everything_about(desk, path)
        assert SECRET not in shown and "outside.txt\n" not in shown.replace("+../outside.txt", "")
        assert " broke " not in shown and "Stopped" not in shown
    assert "not a file" in await desk.use("read_file", path="pipe")
    assert "package main" in await desk.use("read_file", path="alias.go")


@posix_only
async def test_history_survives_a_folder_that_became_a_link(desk, project):
    commit(project, {})
    (project / "api").rename(project / "v2")
    (project / "api").symlink_to("v2")
    diff = await desk.use("git_diff", commit="HEAD")
    assert "+package main" in diff and SECRET not in diff


async def test_a_nested_repository_keeps_its_own_ignores(desk, project):
    commit(project / "app", {"app.swift": "let token\n", ".gitignore": "a.txt\n"}, "Start the app")
    write(project / "app", {".git/info/exclude": "b.txt\n", "a.txt": SECRET, "b.txt": SECRET})
    for path in ["", "app", "app/a.txt", "app/b.txt"]:
        assert SECRET not in await everything_about(desk, path)
    assert await desk.use("search_files", pattern="let token") == "app/app.swift:1: let token"
    assert "Start the app" in await desk.use("git_log", path="app")
    assert "no git repository" in await desk.use("git_log")


async def test_the_team_folder_as_a_workspace(desk_with, home):
    write(home, {".env": f"OTHER={SECRET}", "data/export.jsonl": SECRET, "todo.md": API_KEY})
    desk = await desk_with("workspace: .")
    for path in ["", "data", "data/agenthub.db", "data/export.jsonl", ".env"]:
        assert SECRET not in await everything_about(desk, path)
    assert await desk.use("list_files") == "souls/\nsouls/dev/\nsouls/dev/SOUL.md\ntodo.md"
    assert await desk.use("read_file", path="todo.md") == "1\t[secret]"


async def test_a_secret_is_redacted_before_its_line_is_cut(desk, project):
    write(project, {"long.txt": f"{'x' * 190}{API_KEY}\n{'x' * 1990}{API_KEY}\n"})
    assert API_KEY[:6] not in await everything_about(desk, "long.txt")


async def test_binary_huge_and_long_files(desk, project):
    write(project, {"logo.png": b"\x89PNG\0Refresh", "rows.txt": "row\n" * 9000})
    write(project, {"dos.txt": b"\xef\xbb\xbfone\r\ntwo\r\n"})
    with (project / "dump.sql").open("wb") as dump:
        dump.truncate(300 << 20)
    assert "binary" in await desk.use("read_file", path="logo.png")
    assert "larger than 10 MB" in await desk.use("read_file", path="dump.sql")
    assert await desk.use("search_files", pattern="Refresh") == "main.go:3: func Refresh() {}"
    assert await desk.use("read_file", path="dos.txt") == "1\tone\n2\ttwo"
    *_, last, hint = (await desk.use("read_file", path="rows.txt")).splitlines()
    assert hint == f"[There is more. Read on with start={int(last.split()[0]) + 1}.]"
    assert "to 9000" in await desk.use("read_file", path="rows.txt", start=9001)
    assert (await desk.use("search_files", pattern="^row")).endswith("the pattern or the path.]")


async def test_bad_patterns_get_an_error(desk):
    assert "parenthesis" in (await desk.use("search_files", pattern="Refresh(")).lower()
    assert await desk.use("search_files", pattern="--open-files-in-pager=x") == "No matches."
    assert "1 to 1000" in await desk.use("search_files", pattern="a" * 1001)


@posix_only
async def test_a_search_that_hangs_is_ended(desk, project, monkeypatch):
    monkeypatch.setattr(git_module, "SECONDS", 0.2)
    os.mkfifo(project / "tls/.gitignore")
    assert "Stopped after" in await desk.use("search_files", pattern="x")


async def test_history_of_a_subfolder_stays_in_it(desk, project):
    commit(project.parent, {}, "Start")
    commit(project.parent, {"outside.txt": f"{SECRET}!"}, f"Set {SECRET}")
    commit(project.parent, {"project/main.go": "package next\n"}, "Rename the package")
    log = await desk.use("git_log")
    assert [line.split(": ")[1] for line in log.splitlines()] == ["Rename the package", "Start"]
    assert await desk.use("git_diff", commit="HEAD~1") == "No changes in files that may be read."
    for span in ("HEAD~2..HEAD", "HEAD~2...HEAD", "HEAD~2..", log.split()[0]):
        diff = await desk.use("git_diff", commit=span)
        assert "+package next" in diff and SECRET not in diff


async def test_touched_files_do_not_crowd_a_change_out_of_the_diff(desk, project):
    commit(project, {f"a/{number}.go": "package a\n" for number in range(150)})
    for file in (project / "a").iterdir():
        os.utime(file, (1, 1))
    assert await desk.use("git_diff") == "No changes in files that may be read."
    write(project, {"main.go": "package next\n"})
    assert (await desk.use("git_diff")).endswith("+package next")
    assert (await desk.use("git_diff", commit="HEAD")).endswith("Give a path.]")


async def test_only_commits_can_be_named(desk, project):
    commit(project, {})
    blob, tree = git(project, "rev-parse", "HEAD:.env", "HEAD:build").split()
    for name in ["HEAD:.env", ":.env", "HEAD^{tree}", blob, tree, "--output=made", "HEAD..-p"]:
        assert "is not a commit" in await desk.use("git_diff", commit=name), name
    assert not (project / "made").exists()


async def test_a_private_file_stays_private_under_its_earlier_names(desk, project):
    commit(project, {"first.txt": f"password = {SECRET}\n" * 5, "old.go": "package old\n"})
    for before, after in [
        ("first.txt", "second.txt"),
        ("second.txt", "third.log"),
        ("old.go", "new.go"),
    ]:
        git(project, "mv", before, after)
        commit(project, {})
    for number in range(4):
        diff = await desk.use("git_diff", commit=f"HEAD~{number}")
        assert SECRET not in diff and not diff.startswith("Error")
    git(project, "rm", "-q", "third.log")
    commit(project, {})
    for span in ("HEAD~4..HEAD", "HEAD..HEAD~4"):
        diff = await desk.use("git_diff", commit=span)
        assert SECRET not in diff and "rename to" in diff
    assert "rename to new.go" in await desk.use("git_diff", commit="HEAD~1")


async def test_deleted_private_files_stay_out_of_history(desk, project):
    commit(project, {"conf": "plain\n"})
    git(project, "rm", "-q", "conf", *PRIVATE)
    commit(project, {"conf/.env": SECRET, "main.go": "package next\n"})
    for name in ("HEAD", "HEAD~1", "HEAD~1..HEAD", "HEAD..HEAD~1"):
        diff = await desk.use("git_diff", commit=name)
        assert "main.go" in diff and SECRET not in diff


@posix_only
async def test_a_repository_cannot_make_git_run_a_program(desk, project, tmp_path):
    commit(project, {".gitattributes": "* filter=mine diff=mine\n"})
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    (project / ".git/hooks/post-index-change").symlink_to(program)
    for key in (
        "core.fsmonitor", "core.pager", "diff.external", "diff.mine.command", "diff.mine.textconv",
        "filter.mine.clean", "filter.mine.process", "gpg.program",
    ):  # fmt: skip
        git(project, "config", key, str(program))
    for key, value in {"filter.mine.required": "true", "core.worktree": str(tmp_path)}.items():
        git(project, "config", key, value)
    write(project, {"main.go": "package next\n"})
    shown = await everything_about(desk, "")
    assert "+package next" in shown and SECRET not in shown
    assert not (tmp_path / "ran").exists()


async def test_a_workspace_in_the_home_folder(desk_with, project, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(project.parent))
    write(project.parent, {".config/git/ignore": "main.go\n"})
    desk = await desk_with("workspace: ~/project", HOME=str(project.parent))
    assert await desk.use("read_file", path="keep.log") == "1\tkept"
    assert (await desk.use("read_file", path="main.go")).startswith("Error")


async def test_a_missing_workspace_is_named(desk_with):
    with pytest.raises(SetupError, match=r"SOUL.md: the workspace .*nowhere is not a folder"):
        await desk_with("workspace: nowhere")
