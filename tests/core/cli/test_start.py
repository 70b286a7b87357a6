import json
import os
import re


def imported(netwarden, *arguments):
    done = netwarden(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    return done.stdout, set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))


def test_help_lists_every_command_and_imports_nothing_heavy(netwarden):
    text, modules = imported(netwarden, "--help")
    for command in "replay", "flows", "watch", "rules", "train", "forecast", "blocks", "plugins":
        assert f"\n  {command} " in text
    assert "typer" in modules
    assert not modules & {"numpy", "numba", "rich"}


def test_a_replay_imports_no_library_that_it_does_not_use(netwarden, break_in):
    netwarden("replay", break_in)  # compiling does import more
    _, modules = imported(netwarden, "replay", break_in, "--format", "eve")
    assert "numba" in modules
    assert not modules & {"sklearn", "scipy.linalg", "pandas", "pyroute2", "jinja2", "rich"}


def test_the_shell_completes_commands(netwarden):
    asked = {
        "_NETWARDEN_COMPLETE": "complete_bash",
        "COMP_WORDS": "netwarden re",
        "COMP_CWORD": "1",
    }
    assert netwarden(env=os.environ | asked).stdout.split() == ["replay"]


def test_plugins_shows_hooks_settings_origin_and_state(netwarden):
    listed = json.loads(netwarden("plugins", "--disable", "negsel", "--format", "json").stdout)
    found = {plugin["name"]: plugin for plugin in listed}
    assert (found["negsel"]["state"], found["deepcut"]["state"]) == ("disabled", "on")
    shown = netwarden("plugins", "report").stdout
    assert all(
        part in shown for part in ("netwarden_report.plugin", "export", "evidence_packets=10000")
    )
