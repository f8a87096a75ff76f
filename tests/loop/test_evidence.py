from tests.loop.rig import CHECK, PLAN, honest, write


def test_an_accepted_task_has_a_whole_record(rig):
    def agent(call):
        call.do("one\ntwo\n", commit=False)
        return call.report(cost_usd=0.25)

    rig.prepare("a")
    rig.agent = agent
    assert rig.play().reason == "project_complete"
    record = rig.record("a")
    assert (record.attempts, record.cost_usd, record.state.evidence) == (1, 0.25, "checked")
    assert ("src/a", 2, 0) in [(file.path, file.added, file.removed) for file in record.files]
    assert record.commits == (rig.shell("git log -1 --abbrev=10 --format='%h %s'"),)
    assert [result.status for result in record.checks] == ["passed"]
    assert rig.shell("git status --porcelain") == ""


def test_without_checks_a_task_is_unverified(rig):
    rig.prepare("a", files={".ralphrc": ""})
    assert rig.play().exit_code == 0
    assert rig.record("a").state.evidence == "unverified"


def test_a_failure_that_does_not_repeat_does_not_count(rig, tmp_path):
    flake = f'if [ -e src/a ] && [ ! -e "{tmp_path}/x" ]; then touch "{tmp_path}/x"; exit 1; fi'
    rig.prepare("a", files={"check.sh": flake})
    assert rig.play().exit_code == 0
    assert rig.titles() == ["a"]
    assert (tmp_path / "x").exists()


def test_a_proof_is_run_as_it_stood_at_the_start(rig):
    def agent(call):
        call.edit_plan("grep -q right src/a", "touch ran; true")
        call.do("right\n" if call.attempt == 2 else "wrong\n")
        return call.report()

    rig.prepare(plan="- [ ] a\n  verify: `grep -q right src/a`\n")
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert rig.titles() == ["a", "a"]
    assert "`grep -q right src/a` failed" in rig.calls[1].prompt
    assert not (rig.root / "ran").exists()


def test_a_proof_that_the_agent_adds_is_never_run(rig):
    def agent(call):
        if call.number == 1:
            call.edit_plan("- [ ] a\n", "- [ ] a\n- [ ] b\n  verify: `touch ran`\n")
        return honest(call)

    rig.prepare("a")
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert rig.titles() == ["a", "b"]
    assert not (rig.root / "ran").exists()


def test_a_proof_that_later_work_breaks_reopens_its_task(rig):
    def agent(call):
        if call.title == "b":
            call.write("src/a", "overwritten\n")
        return honest(call)

    rig.prepare(plan="- [ ] a\n  verify: `grep -q fine src/a`\n- [ ] b\n")
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert rig.titles() == ["a", "b", "a"]


def test_other_ticks_get_their_own_calls_if_a_verify_command_fails(rig):
    def agent(call):
        if call.number == 1:
            call.write("src/b")
            call.tick("b")
            call.tick("c")
        return honest(call)

    rig.prepare(plan="- [ ] a\n- [ ] b\n- [ ] c\n  verify: `test -e src/c`\n")
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert rig.titles() == ["a", "b", "c"]
    assert rig.record("b").state.evidence == "checked"


def test_after_many_ticks_each_task_gets_a_call_in_which_a_bare_tick_will_do(rig):
    def agent(call):
        for title in "abcd" if call.number == 1 else call.title:
            call.write(f"src/{title}")
            call.tick(title)
        return call.report()

    rig.prepare(*"abcd")
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert rig.titles() == list("abcd")


def test_a_parked_task_cannot_be_ticked_from_the_side(rig):
    def agent(call):
        if call.title == "a":
            return call.report(status="BLOCKED")
        call.tick("a")
        return honest(call)

    rig.prepare("a", "b")
    rig.agent = agent
    assert rig.play().reason == "tasks_parked"
    assert rig.text() == "- [ ] a\n- [x] b\n"


def test_a_bare_tick_that_the_agent_stands_by_is_flagged(rig):
    rig.prepare("a")
    rig.agent = lambda call: call.tick() or call.report()
    assert rig.play().exit_code == 0
    assert rig.titles() == ["a", "a"]
    assert rig.record("a").flags == ("Called done with no change beyond comments and notes.",)


def test_a_gutted_check_is_questioned_once_and_then_flagged(rig):
    def agent(call):
        call.write("check.sh", "true\n")
        return honest(call)

    rig.prepare("a")
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert "check.sh" in rig.calls[1].prompt.partition("What Ralph found")[2]
    assert "check.sh" in rig.record("a").flags[0]


def test_a_look_in_a_browser_is_flagged_unless_the_agent_used_one(rig):
    def agent(call):
        call.do()
        return call.report(used_browser=call.title == "b")

    looks = "  - Verify in browser using dev-browser skill\n"
    rig.prepare(plan=f"- [ ] a\n{looks}- [ ] b\n{looks}- [ ] c\n  - Parse the browser's name\n")
    rig.agent = agent
    rig.play()
    assert [bool(rig.record(title).flags) for title in "abc"] == [True, False, False]


def test_the_agent_cannot_cancel_or_delete_a_task_and_no_call_is_spent_on_that(rig):
    def agent(call):
        call.edit_plan("- [ ] b\n", "- [-] b\n" if call.title == "a" else "- [ ] b\n")
        call.edit_plan("- [ ] c\n", "" if call.title == "b" else "- [ ] c\n")
        return call.do() or call.report(signal=call.title == "c")

    rig.prepare(*"abc")
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert (rig.titles(), rig.text()) == (list("abc"), "- [x] a\n- [x] b\n- [x] c\n")


def test_a_plan_that_the_agent_spoils_is_only_its_copy(rig):
    def agent(call):
        outcome = honest(call)
        if call.number == 1:
            (call.root / PLAN).write_bytes(b"\xff\xfe")
        return outcome

    rig.prepare("a")
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert rig.text() == "- [x] a\n"


def test_each_step_ticked_restarts_the_count_of_calls(rig):
    def agent(call):
        call.write(f"src/part{call.number}")
        if call.number in (9, 18):
            call.tick("one" if call.number == 9 else "two")
        if call.number == 18:
            call.tick()
        return call.report()

    rig.prepare(plan="- [ ] a\n  - [ ] one\n  - [ ] two\n")
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert rig.titles() == ["a"] * 18


def test_ten_calls_park_a_task_and_its_work_is_on_a_branch(rig):
    rig.prepare("a")
    rig.agent = lambda call: call.write(f"src/part{call.number}") or call.report()
    assert rig.play().reason == "tasks_parked"
    assert rig.record("a").state.reason == "not done after 10 calls"
    assert not list(rig.root.glob("src/part*"))
    assert rig.shell("git ls-tree -r --name-only ralph/parked/a").count("src/part") == 10


def test_a_fault_in_the_environment_is_not_the_tasks(rig, tmp_path):
    def agent(call):
        if call.title != "a":
            return call.report(status="BLOCKED")
        (tmp_path / "down").touch()
        return honest(call)

    rig.prepare("a", files={"check.sh": f'test ! -e "{tmp_path}/down" || exit 1\n{CHECK}'})
    rig.agent = agent
    assert rig.play().reason == "checks_failing"
    assert rig.record("a").state.evidence == "unverified"
    assert "environment" in rig.record("a").flags[0]
    assert (rig.text("src/a"), rig.text()) == ("fine\n", "- [x] a\n")


def test_a_closing_call_that_breaks_the_checks_is_undone(rig):
    def agent(call):
        call.do() if call.title == "a" else call.write("src/late", f"BROKEN {call.number}")
        return call.report(signal=False)

    rig.prepare("a")
    rig.agent = agent
    assert rig.play().reason == "plan_complete"
    assert len(rig.calls) == 4
    assert rig.green()


def test_a_repair_that_is_only_claimed_is_parked_the_third_time(rig):
    rig.prepare(plan="- [x] a\n", files={"src/a": "BROKEN"})
    rig.agent = lambda call: call.write("src/try", str(call.number)) or call.report()
    end = rig.play()
    assert (end.reason, end.exit_code, len(rig.calls)) == ("checks_failing", 3, 3)
    assert "test_a" in rig.calls[0].prompt


def test_a_restart_does_not_make_a_tasks_failure_an_old_one(rig):
    rig.prepare("a")
    rig.agent = lambda call: call.do(f"BROKEN {call.number}") or call.report()
    assert rig.play(max_iterations=1).reason == "max_iterations"
    write(rig.root, {"mine": "mine"})
    assert rig.play().reason == "tasks_parked"
    assert rig.green()


def test_what_the_user_commits_during_a_wait_is_no_tasks_fault(rig):
    def user():
        if not (rig.root / "src/mine").exists():
            write(rig.root, {"src/mine": "BROKEN", PLAN: "- [x] a\n- [ ] c\n"})
            rig.shell("git add -A && git commit -qm mine")

    def agent(call):
        if call.title not in "abc":
            call.write("src/mine")
        return honest(call)

    rig.prepare("a", "b")
    rig.agent, rig.clock.on_nap = agent, user
    assert rig.play(max_calls_per_hour=1).exit_code == 0
    assert rig.titles() == ["a", "c", "Make the failing checks pass"]


def test_with_no_tasks_it_works_from_the_prompt_until_the_gate_opens(rig):
    def agent(call):
        call.write(f"src/step{call.number}")
        return call.report(signal=call.number == 12)

    rig.prepare(files={PLAN: None})
    rig.agent = agent
    assert rig.play().reason == "project_complete"
    assert len(rig.calls) == 12


def test_a_test_target_made_a_placeholder_is_questioned_by_name(rig):
    def agent(call):
        call.write("Makefile", makefile if "Makefile" in call.prompt else "test:\n\t@echo ok\n")
        return honest(call)

    makefile = "test:\n\tsh check.sh\n"
    rig.prepare("a", files={".ralphrc": "", "Makefile": makefile})
    rig.agent = agent
    assert rig.play().exit_code == 0
    assert (rig.titles(), rig.text("Makefile")) == (["a", "a"], makefile)


def _gutting(rig, **report):
    def agent(call):
        call.write("Makefile", "test:\n\t@echo ok\n")
        if not report:
            call.do()
        return call.report(**report)

    rig.prepare("a", files={".ralphrc": "", "Makefile": "test:\n\tsh check.sh\n"})
    rig.agent = agent
    return rig.play()


def test_an_emptied_check_that_the_agent_stands_by_is_flagged_and_verifies_nothing(rig):
    assert _gutting(rig).exit_code == 0
    assert (rig.titles(), rig.record("a").state.evidence) == (["a", "a"], "unverified")
    flags = " ".join(rig.record("a").flags)
    assert "Makefile" in flags and "`make test` no longer checks anything" in flags


def test_parking_gives_back_a_check_that_the_task_emptied(rig):
    assert _gutting(rig, status="BLOCKED").reason == "tasks_parked"
    assert "check.sh" in rig.text("Makefile")


def test_a_check_cannot_be_removed_by_deleting_its_makefile(rig):
    def agent(call):
        (call.root / "Makefile").unlink(missing_ok=True)
        return honest(call)

    rig.prepare("a", files={".ralphrc": "", "Makefile": "test:\n\tsh check.sh\n"})
    rig.agent = agent
    assert rig.play().exit_code == 3
    assert (rig.root / "Makefile").exists()
