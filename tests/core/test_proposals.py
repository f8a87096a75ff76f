from ralph_supervisor.core.proposals import Proposal, read_proposal
from ralph_supervisor.plans.model import Edits
from tests.plans.helpers import CHECKLIST, PRD, prd, story, titles

PLAN = "- [ ] Add login and logout\n  verify: `make`\n  - [ ] Draw the form\n- [ ] Send mail\n"


def proposed(after, file=CHECKLIST, before=PLAN):
    """Of a call for the first task: its proposal, and the plan with the additions."""
    plan = file.parse(before)
    proposal = read_proposal(file, plan, plan.tasks[0], before, after)
    return proposal, file.with_edits(plan, Edits(proposal.additions))


def test_ticks_are_told_apart_as_its_own_its_steps_and_others():
    proposal, plan = proposed(PLAN.replace("[ ]", "[x]"))
    assert proposal.ticked and plan.text == PLAN
    assert (titles(proposal.steps), titles(proposal.others)) == (["Draw the form"], ["Send mail"])


def test_its_own_task_may_be_marked_blocked():
    assert proposed(PLAN.replace("[ ] Add", "[!] Add"))[0] == Proposal(blocked=True)


def test_other_words_another_command_and_a_deletion_propose_nothing():
    after = PLAN.replace("logout", "logout, roughly").replace("make", "true")
    assert proposed(after.replace("- [ ] Send mail\n", ""))[0] == Proposal()


def test_the_parts_of_a_split_task_are_new_tasks_and_the_task_stays():
    before = "- [ ] Add login and logout\n"
    proposal, plan = proposed("- [x] Add login\n- [ ] Add logout\n", before=before)
    assert titles(proposal.steps) == ["Add login"]
    assert sorted(titles(plan.tasks)) == ["Add login", "Add login and logout", "Add logout"]


def test_a_copy_that_cannot_be_read_proposes_nothing():
    before = prd(story(1, "Log in"))
    assert proposed(before.replace("false", "true,"), PRD, before)[0] == Proposal()
