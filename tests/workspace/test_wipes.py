import re

import pytest

from tests.workspace.kitchen import COMMIT, Kitchen, files_in

MINE = "echo 'my idea' >> src/soup.py; echo 'my draft' > draft"


def night(root, users, agents):
    kitchen = Kitchen.stocked(root, f"{COMMIT}; {users}")
    start, files = kitchen.workspace.snapshot(), files_in(root)
    kitchen.workspace.pin_start(1, start)
    return kitchen, files, kitchen.workspace.wiped(1, start, kitchen.call(agents))


@pytest.mark.parametrize(
    ("users", "agents"),
    [
        (MINE, "git reset -q --hard; git clean -qfd"),
        (MINE, "git stash -qu; git stash drop"),
        (MINE, "git checkout -q src; echo salt >> src/soup.py"),
        (MINE, "echo overwritten > draft"),
        ("echo a > 'it'\\''s *'; echo b > $'line\\nbreak'", "git clean -qfd"),
        ("for n in $(seq 30); do echo $n > draft-$n; done", "git clean -qfd"),
    ],
)
@pytest.mark.parametrize("folder", [".", "apps/soup"])
def test_the_command_in_the_report_brings_wiped_work_back(repo, folder, users, agents):
    kitchen, files, sentence = night(repo / folder, users, agents)

    kitchen.sh(f"git gc -q --prune=now; {re.search('`(.*)`', sentence)[1]}")

    assert files_in(kitchen.root) == files


@pytest.mark.parametrize(
    "agents",
    [COMMIT, "echo salt >> src/soup.py", "mv draft plan", "echo draft >> .gitignore", "rm src/b*"],
)
def test_building_on_uncommitted_work_is_not_wiping_it(repo, agents):
    assert night(repo, MINE, agents)[2] is None


def test_a_version_that_was_only_staged_is_pinned_too(repo):
    users = "echo staged > src/soup.py; git add src; echo later > src/soup.py"
    kitchen, _, sentence = night(repo, users, "git reset -q --hard")

    pin = re.search(r"--source=(\S+)", sentence)[1]
    assert kitchen.sh(f"git show {pin}^2:src/soup.py") == "staged"


def test_work_that_the_user_began_during_the_night_can_be_had_back_too(repo):
    kitchen = Kitchen.stocked(repo)
    workspace, start = kitchen.workspace, kitchen.workspace.snapshot()
    assert workspace.wiped(1, start, kitchen.call("echo rye > src/bread.py")) is None
    kitchen.sh(MINE)

    sentence = workspace.wiped(1, start, kitchen.call("git reset -q --hard; git clean -qfd"))

    kitchen.sh(re.search("`(.*)`", sentence)[1])
    assert kitchen.status() == [" M src/soup.py", "?? draft"]
