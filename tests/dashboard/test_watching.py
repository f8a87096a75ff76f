from datetime import timedelta

from msgspec.structs import replace

from ralph_supervisor.control.protocol import Activity, Context
from ralph_supervisor.core.checks import CheckResult
from ralph_supervisor.core.rails.breaker import HalfOpen
from ralph_supervisor.core.records import Parked, Problem, Waiting
from ralph_supervisor.dashboard.feed import KEPT, Feed
from ralph_supervisor.git.command import git
from ralph_supervisor.store.lock import holding
from tests.dashboard.stage import CHATTER, on_screen, played, running, until, watching
from tests.views.nights import (
    AS_TEXT,
    FAILED,
    HOSTILE,
    NOW,
    TESTS,
    Night,
    long_night,
    usual_night,
)


@played
async def test_the_smallest_screen_shows_the_whole_run_at_a_glance(repo):
    night = usual_night(repo)
    async with running(night, CHATTER), watching(night.project) as pilot:
        await until(pilot, "context 41k")
        for fact in (
            "RUNNING",
            "▶ Group the list by supermarket aisle",
            "attempt 2 · 3m 12s",
            "5 of 11 done · 1 parked",
            "about 51m left",
            "Ingredients without an aisle",
            "Edit kitchen/aisles.py",
            "2 of 80 calls",
            "3 proven",
            "2 reviews",
            "62%, resets 1h 37m",
            "31%, resets 3d 3h",
            "$5.57 ▅▃▂▄▆█▅▄▃▄",
            "pytest -q passed",
            "Breaker OK",
            "06:38 Parked",
            "q Detach",
        ):
            await until(pilot, fact)


@played
async def test_news_from_the_run_reaches_the_screen(repo):
    night = usual_night(repo)
    async with running(night, CHATTER) as run, watching(night.project) as pilot:
        await until(pilot, "context 41k")
        night.run.phase = Waiting(NOW + timedelta(minutes=97), "the quota is spent")
        night.run.checks, night.memory.breaker = (FAILED,), HalfOpen("no progress")
        night.save()
        run.changed()
        await until(pilot, "Waiting until 09:07 (1h 37m from now): the quota is spent.")
        await until(pilot, "testing no progress")
        await until(pilot, "pytest -q failed (1 of 64")


@played
async def test_it_follows_a_run_that_starts_later_dies_and_starts_again(repo):
    night = Night(repo)
    async with watching(night.project) as pilot:
        await until(pilot, "IDLE")
        assert "Parse recipes" in on_screen(pilot) and not night.project.state_dir.exists()
        for _ in range(2):
            async with running(night, CHATTER[-2:]):
                night.save()
                await until(pilot, "RUNNING")
                await until(pilot, "Bash pytest -q")
                assert on_screen(pilot).count("Bash pytest -q") == 1
            await until(pilot, "CRASHED")
            await until(pilot, "ralph --resume")


@played
async def test_a_run_that_ends_gives_way_to_its_summary_and_keeps_its_activity(repo):
    night = usual_night(repo)
    async with watching(night.project) as pilot:
        async with running(night, CHATTER):
            await until(pilot, "Bash pytest -q")
            night.end("tasks_parked", "All that is left is parked")
        await until(pilot, "Stopped: All that is left is parked.")
        await until(pilot, "ralph/parked/sync-recipes")
        await pilot.press("v")
        await until(pilot, "Bash pytest -q")


@played
async def test_a_run_that_cannot_be_heard_is_followed_through_its_store(repo):
    night = usual_night(repo)
    with holding(night.project):
        async with watching(night.project) as pilot:
            night.assign("Export the list", attempt=7)
            night.save()
            await until(pilot, "attempt 7")


@played
async def test_a_store_that_breaks_is_reported_and_the_last_view_stays(repo):
    night = usual_night(repo).end("stopped")
    async with watching(night.project) as pilot:
        (night.project.state_dir / "store.db").write_text("not a database" * 99)
        await until(pilot, "afresh")  # one word, as the lines break where the path makes them
        assert "STOPPED" in on_screen(pilot)


@played
async def test_the_status_block_is_left_out_of_the_agents_words(repo):
    night = usual_night(repo)
    block = "```\n---RALPH_STATUS---\nEXIT_SIGNAL: false\n---END_RALPH_STATUS---\n```"
    said = Activity(NOW, 1, "said", f"The list is ready.\n\n{block}")
    async with running(night, [said]), watching(night.project) as pilot:
        await until(pilot, "The list is ready.")
        assert "SIGNAL" not in on_screen(pilot) and "RALPH_STATUS" not in on_screen(pilot)


@played
async def test_each_of_several_agents_has_its_row_and_its_number(repo):
    night = usual_night(repo)
    night.assign("Export the list", agent=2)
    updates = [*CHATTER, Activity(NOW, 2, "tool", "Read pdf.py"), Context(2, 9000)]
    async with running(night.save(), updates), watching(night.project) as pilot:
        for fact in ("▶ 1 Group the", "▶ 2 Export the", "context 9k", "2 › Read pdf", "1 › Bash"):
            await until(pilot, fact)


@played
async def test_five_thousand_tasks_open_at_the_current_one(repo):
    night = long_night(repo, 5000)
    night.assign("dish 5000")
    async with running(night.save()), watching(night.project) as pilot:
        await until(pilot, "✓ Cook dish 4999")
        await pilot.press("home")
        await until(pilot, "✓ Cook dish 1 ")
        await pilot.press("escape")
        await until(pilot, "✓ Cook dish 4999")


@played
async def test_the_activity_keeps_the_latest_and_stays_put_while_one_reads_back(repo):
    night = usual_night(repo)
    async with running(night, CHATTER) as run, watching(night.project) as pilot:
        await until(pilot, "Bash pytest -q")
        for number in range(3 * KEPT):
            run.publish(Activity(NOW, 1, "said", f"Line {number}."))
        await until(pilot, f"Line {3 * KEPT - 1}.")
        feed = pilot.app.screen.query_one(Feed)
        rows = feed.virtual_size.height
        assert KEPT <= rows <= 2 * KEPT
        await pilot.press("tab", "pageup")
        await pilot.wait_for_scheduled_animations()
        run.publish(Activity(NOW, 1, "said", "Fresh."))
        await until(pilot, lambda: feed.virtual_size.height != rows)
        await pilot.pause()
        assert "Fresh." not in on_screen(pilot)
        await pilot.press("end")
        await until(pilot, "Fresh.")


@played
async def test_choosing_a_task_shows_its_record_check_output_and_diff(repo):
    night = Night(repo)
    (repo / "parse.py").write_text(f"print('菜谱')\n# {HOSTILE}\n")
    git(repo, "add", "parse.py")
    git(repo, "commit", "-qm", "Parse")
    commits = [git(repo, "log", "--format=%h %s")]
    night.accept("Parse recipes", "proven", proof=("test_ranges",), commits=commits)
    (log := repo / "check.log").write_text("collecting\n" * 9000 + "64 passed in 3.10s\n")
    key, checks = night.task("Parse").key, (CheckResult(TESTS, "passed", log=str(log)),)
    night.records[key] = replace(night.records[key], checks=checks)
    async with watching(night.end("stopped").project, (100, 44)) as pilot:
        await pilot.press("home", "enter")
        for fact in (
            "done, proven",
            "test_ranges",
            "64 passed in 3.10s",
            "+print('菜谱')",
            f"+# {AS_TEXT}",
        ):
            await until(pilot, fact)
        await pilot.press("escape", "down", "enter")
        await until(pilot, "Ticked outside")


@played
async def test_a_wide_screen_shows_the_task_that_is_clicked(repo):
    night = usual_night(repo).end("stopped")
    async with watching(night.project, (200, 50)) as pilot:
        await pilot.click("PlanList", offset=(6, 2))
        await until(pilot, "kitchen/parse.py +88 -0")


@played
async def test_nothing_from_a_plan_or_an_agent_is_read_as_markup(repo):
    night = Night(repo, f"# {HOSTILE}\n- [ ] one {HOSTILE}\n- [ ] two\n")
    night.assign("one")
    night.record("two", Parked(HOSTILE))
    night.run.problems = [Problem(NOW, f"error {HOSTILE}")]
    updates = [Activity(NOW, 1, kind, f"{kind} {HOSTILE}") for kind in ("said", "tool")]
    async with running(night.save(), updates), watching(night.project, (320, 40)) as pilot:
        for where in ("▶ one", "said", "tool", "error"):
            await until(pilot, f"{where} {AS_TEXT}")
        await pilot.press("v")
        await until(pilot, f"two: {AS_TEXT}")
        await pilot.press("x")
        await until(pilot, "Skip “one [bold red]a[/]")
        assert "\x1b" not in on_screen(pilot)


@played
async def test_it_survives_any_size_of_terminal_and_an_empty_project(repo):
    night = Night(repo, "")
    async with running(night.save(), CHATTER), watching(night.project) as pilot:
        await pilot.press("down", "enter", "end")
        for size in ((1, 1), (12, 5), (30, 12), (200, 50), (80, 24)):
            await pilot.resize_terminal(*size)
            await pilot.press("v")
        await until(pilot, "No tasks in the plan")
