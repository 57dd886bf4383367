"""Whether a change is in HEAD, after what users do with git. The commits are made by hand, so no builder runs."""

from dataclasses import replace

import pytest

from tri.workspace import history, landings
from tri.workspace.repo import Repo

CODE = "".join(f"line {number}\n" for number in range(12))
ADDED = CODE.replace("line 3\n", "line 3\nfirst of a\nsecond of a\n")


def land(project, id, files):
    project.commit(files, f"Task {id}\n\nTri-Task: {id}\nTri-Run: 1\nTri-Spec: 00 {id}.md")
    (commit,) = history.log(Repo.at(project.repo), "-1")
    return commit.as_change(commit.marks[0])


def verdicts(project, *changes):
    return {it.mark.task: it.stands for it in landings.find(Repo.at(project.repo), "HEAD", [], changes)}


def squash(project, onto, message="Feature"):
    project.git("reset", "-q", "--soft", onto)
    project.git("commit", "-qm", message)


@pytest.mark.parametrize("is_squashed", [False, True], ids=["trailers", "content"])
@pytest.mark.parametrize(
    ("versions", "stands"),
    [
        pytest.param([ADDED + "mine\n"], True, id="built on"),
        pytest.param([ADDED.replace("of a", "of mine")], True, id="reworded"),
        pytest.param([ADDED.replace("second of a\n", "")], True, id="pruned"),
        pytest.param([CODE], False, id="taken out"),
        pytest.param([CODE + "mine\n"], False, id="taken out with other edits"),
        pytest.param([CODE, CODE.replace("line 3\n", "line 3\nmine\n")], False, id="taken out and written over"),
        pytest.param([ADDED.replace("line 4", "mine"), CODE.replace("line 4", "mine")], False, id="beside an edit"),
        pytest.param([CODE, ADDED], True, id="brought back"),
    ],
)
def test_a_change_stands_until_it_is_taken_out(project, versions, stands, is_squashed):
    base = project.commit({"code": CODE})
    change = land(project, "a", {"code": ADDED})
    if is_squashed:
        squash(project, base)
    for version in versions:
        project.commit({"code": version})
    assert verdicts(project, change) == {"a": stands}


def test_a_change_of_indentation_alone_is_seen_to_come_and_go(project):
    base = project.commit({"code": CODE})
    indented = CODE.replace("line 3", "    line 3")
    change = land(project, "a", {"code": indented})
    project.commit({"code": indented + "mine\n"})
    squash(project, base)
    assert verdicts(project, change) == {"a": True}
    project.commit({"code": CODE + "mine\n"})
    assert verdicts(project, change) == {"a": False}


def test_a_renamed_file_stands_and_so_does_one_that_a_later_task_removed(project):
    changes = [land(project, "a", {"a": CODE}), land(project, "shim", {"shim": "for now\n"})]
    project.git("rm", "-q", "shim")
    changes.append(land(project, "unshim", {"final": "for good\n"}))
    project.git("mv", "a", "renamed")
    project.commit({"renamed": CODE + "mine\n"})
    assert verdicts(project, *changes) == {"a": True, "shim": True, "unshim": True}


def test_tasks_that_rewrote_each_other_come_and_go_together_even_once_git_has_collected_them(project):
    base = project.commit({"x": "1\n"})
    changes = [land(project, id, {"x": f"{value}\n"}) for id, value in (("a", 2), ("b", 3))]
    squash(project, base)
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    assert verdicts(project, *changes) == {"a": True, "b": True}
    project.commit({"x": "1\n"})
    assert verdicts(project, *changes) == {"a": False, "b": False}


def test_a_merge_that_keeps_its_own_side_brings_nothing(project):
    project.git("switch", "-qc", "feature")
    change = land(project, "a", {"a": CODE})
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-ff", "--no-edit", "-s", "ours", "feature")
    assert verdicts(project, change) == {"a": False}


def test_a_squash_with_a_revert_in_it_tells_only_with_the_tasks_own_change(project):
    changes = [land(project, "b", {"b": "b\n"}), land(project, "a", {"a": "a\n"})]
    project.git("revert", "--no-edit", "HEAD")
    squash(project, project.base, project.git("log", "--reverse", "--format=* %B", f"{project.base}.."))
    assert verdicts(project, *changes) == {"a": False, "b": True}
    assert verdicts(project) == {"a": None, "b": True}


def test_a_task_that_was_folded_into_anothers_commit_stands(project):
    changes = [land(project, "a", {"a": "a\n"}), land(project, "b", {"b": "b\n"})]
    project.git("reset", "-q", "--soft", "HEAD^")
    project.git("commit", "-q", "--amend", "--no-edit")
    assert verdicts(project, *changes) == {"a": True, "b": True}


@pytest.mark.parametrize(
    ("files", "stands"),
    [
        pytest.param({"code": ADDED.replace("of a", "of mine") + "b\nmine\n"}, True, id="edited"),
        pytest.param({"code": CODE + "b\n"}, None, id="one task taken out"),
        pytest.param({"code": CODE}, False, id="all taken out"),
    ],
)
def test_a_clone_that_knows_only_a_squash_does_not_trust_it_once_a_part_is_taken_out(project, files, stands):
    base = project.commit({"code": CODE})
    land(project, "a", {"code": ADDED})
    land(project, "b", {"code": ADDED + "b\n"})
    squash(project, base, project.git("log", "--reverse", "--format=* %B", f"{base}.."))
    project.commit(files)
    assert verdicts(project) == {"a": stands, "b": stands}


def test_a_revert_follows_a_rename_and_counts_for_nothing_once_it_is_reverted(project):
    change = land(project, "a", {"a": CODE})
    project.git("mv", "a", "renamed")
    project.git("commit", "-qm", "Rename")
    project.git("rm", "-q", "renamed")
    project.git("commit", "-qm", f"Drop it\n\nThis reverts commit {change.commit}.")
    assert verdicts(project, change) == {"a": False}
    project.git("revert", "--no-edit", "HEAD")
    assert verdicts(project, change) == {"a": True}


def test_reverting_a_later_task_does_not_bring_back_an_earlier_one_with_the_same_lines(project):
    changes = [land(project, "a", {"x": "red\n"})]
    project.git("revert", "--no-edit", "HEAD")
    changes += [land(project, "b", {"x": "red\n"}), land(project, "c", {"x": "green\n"})]
    project.git("revert", "--no-edit", "HEAD")
    assert verdicts(project, *changes) == {"a": False, "b": True, "c": False}


def test_a_squash_that_replaces_a_task_keeps_it_and_brings_no_twin_that_was_reset_away(project):
    changes = [land(project, "twin", {"shim": "for now\n"})]
    project.git("reset", "-q", "--hard", "HEAD^")
    changes.append(land(project, "shim", {"shim": "for now\n"}))
    before = project.head
    project.git("rm", "-q", "shim")
    changes.append(land(project, "unshim", {"final": "for good\n"}))
    squash(project, before)
    assert verdicts(project, *changes) == {"twin": False, "shim": True, "unshim": True}


def test_a_squash_in_which_a_task_was_undone_and_done_again_leaves_it(project):
    change = land(project, "a", {"a": "a\n"})
    project.commit(
        {"mine": ""}, "Feature\n\n" + project.git("log", "-1", "--format=%B%n%B").replace("-Task", "-Undo", 1)
    )
    assert any(it.stands for it in landings.find(Repo.at(project.repo), "HEAD", [], [change]))


def test_one_file_in_common_with_other_work_does_not_make_a_task_done(project):
    change = land(project, "a", {"common": "same\n", "x": "{\nof a\n}\n"})
    project.git("reset", "-q", "--hard", "HEAD^")
    project.commit({"common": "same\n", "x": "{\nmine\n}\n"})
    assert verdicts(project, change) == {"a": None}


def test_work_of_the_users_in_a_tasks_commit_can_take_another_task_out(project):
    project.commit({"code": CODE})
    changes = [land(project, "a", {"code": ADDED}), land(project, "b", {"code": ADDED + "b\n"})]
    project.write({"code": CODE + "b\n"})
    project.git("commit", "-qa", "--amend", "--no-edit")
    assert verdicts(project, *changes) == {"a": False, "b": True}


def test_a_task_that_rewrote_anothers_lines_and_was_folded_into_its_commit_stands(project):
    changes = [land(project, "a", {"x": "of a\n"}), land(project, "b", {"x": "of b\n"})]
    project.git("reset", "-q", "--soft", "HEAD^")
    project.git("commit", "-q", "--amend", "--no-edit")
    assert verdicts(project, *changes) == {"a": True, "b": True}


def test_a_task_that_replaced_a_line_is_taken_out_when_its_own_is_deleted(project):
    project.commit({"code": CODE})
    change = land(project, "a", {"code": CODE.replace("line 3", "of a")})
    project.commit({"code": CODE.replace("line 3\n", "")})
    assert verdicts(project, change) == {"a": False}


def test_a_change_that_came_twice_arrived_the_second_time(project):
    base = project.commit({"x": "old\n"})
    change = land(project, "a", {"x": "of a\n"})
    squash(project, base)
    project.commit({"x": "old\n"})
    again = project.commit({"x": "of a\n"})
    (landing,) = landings.find(Repo.at(project.repo), "HEAD", [], [change])
    assert landing.arrival.sha == again


def test_to_bring_back_a_task_that_built_on_another_does_not_take_that_out(project):
    first = land(project, "a", {"x": "start\nend\n"})
    second = land(project, "b", {"x": "start\nend of b\n"})
    project.git("rm", "-q", "x")
    project.git("commit", "-qm", "Back both out")
    again = land(project, "again", {"x": "start\nend\n"})
    project.commit({"x": "start\nend of b\n"})
    assert verdicts(project, first, second, again)["again"]


def test_a_change_is_whole_only_with_each_copy_of_a_line_that_it_adds(project):
    project.commit({"x": "f\ng\n"})
    change = land(project, "a", {"x": "f\nlock\ng\nlock\n"})
    project.git("reset", "-q", "--hard", "HEAD^")
    for text, is_whole in (("f\nlock\ng\n", False), ("f\nlock\nmine\ng\nlock\n", True)):
        project.commit({"x": text})
        (landing,) = landings.find(Repo.at(project.repo), "HEAD", [], [change])
        assert landing.is_whole == is_whole


def test_a_file_that_git_has_lost_neither_hides_a_task_nor_keeps_it_done(project):
    base = project.commit({"code": CODE})
    change = land(project, "a", {"own": "of a\n", "code": ADDED})
    project.commit({"code": ADDED + "mine\n"})
    squash(project, base)
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    assert verdicts(project, change) == {"a": True}
    project.git("rm", "-q", "own")
    project.commit({"code": CODE + "mine\n"})
    assert verdicts(project, change) == {"a": None}


def test_a_squashs_trailers_bring_a_task_that_was_renamed_in_it_and_none_that_was_taken_out(project):
    changes = [land(project, "a", {"x": "of a\n", "a": CODE}), land(project, "b", {"x": "of b\n"})]
    changes.append(land(project, "c", {"c": "of c\n"}))
    project.git("mv", "c", "renamed")
    project.commit({"x": "of a\n"})
    squash(project, project.base, project.git("log", "--reverse", "--format=* %B", f"{project.base}.."))
    project.commit({"x": "mine\n"})
    assert verdicts(project, *changes) == {"a": True, "b": False, "c": True}


def test_a_task_that_made_a_file_anew_did_not_replace_one_that_was_taken_out_before_it(project):
    project.commit({"x": "old\n"})
    changes = [land(project, "a", {"x": "of a\n"})]
    project.git("rm", "-q", "x")
    project.git("commit", "-qm", "Back that out")
    changes.append(land(project, "b", {"x": "old\n"}))
    squash(project, changes[0].commit)
    assert verdicts(project, *changes) == {"a": False, "b": True}


@pytest.mark.parametrize("message", ["Feature\n\n* Back out\n\n* {b}", "{b}\n\nBack out"], ids=["forge", "rebase"])
def test_a_squash_with_one_tasks_trailers_is_not_all_that_tasks_work(project, message):
    project.commit({"code": CODE})
    first = land(project, "a", {"code": ADDED})
    second = land(project, "b", {"code": ADDED + "of b\n"})
    of_second = project.git("log", "-1", "--format=%B")
    project.commit({"code": CODE})
    squash(project, first.commit, message.format(b=of_second))
    assert verdicts(project, first, second) == {"a": False, "b": False}


def test_a_change_that_git_has_lost_is_judged_by_the_commit_that_names_it(project):
    base = project.commit({"code": CODE})
    first = land(project, "a", {"code": ADDED})
    second = land(project, "b", {"code": ADDED + "of b\n"})
    messages = project.git("log", "-2", "--format=%B")
    project.commit({"code": "mine\n" + ADDED + "of b\n"})
    squash(project, base, messages)
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    assert verdicts(project, first, second) == {"a": True, "b": True}
    project.commit({"code": "mine\n" + ADDED})
    assert verdicts(project, first, second) == {"a": None, "b": None}


def test_a_change_that_brings_old_lines_back_is_known_in_a_squash_by_its_exact_file(project):
    base = project.commit({"code": ADDED})
    project.commit({"code": CODE + "mine\n"})
    change = land(project, "a", {"code": ADDED + "mine\n"})
    squash(project, base)
    assert verdicts(project, change) == {"a": True}


def test_an_undo_of_another_runs_copy_leaves_a_squashed_task_in_doubt(project):
    base = project.commit({"code": CODE})
    land(project, "a", {"code": ADDED})
    land(project, "b", {"code": ADDED + "of b\n"})
    squash(project, base, project.git("log", "-2", "--format=%B"))
    project.commit({"code": ADDED}, 'Revert "Task b"\n\nTri-Undo: b\nTri-Run: 0')
    assert verdicts(project) == {"a": True, "b": None}


def test_a_squash_that_is_reverted_and_brought_back_has_its_reworded_task_again(project):
    base = project.commit({"code": CODE})
    change = land(project, "a", {"code": ADDED})
    reworded = ADDED.replace("second of a", "second of b")
    successor = land(project, "b", {"code": reworded})
    squash(project, base, project.git("log", "-2", "--format=%B"))
    for version, stands in ((CODE, False), (reworded, True)):
        project.commit({"code": version})
        assert verdicts(project, change, successor) == {"a": stands, "b": stands}


def test_a_task_that_was_taken_out_is_not_replaced_by_the_redoing_of_what_it_built_on(project):
    project.commit({"code": CODE})
    land(project, "a", {"code": ADDED})
    change = land(project, "b", {"code": ADDED.replace("second of a", "second of b")})
    project.commit({"code": CODE})
    again = land(project, "again", {"code": ADDED})
    assert verdicts(project, change, again) == {"a": True, "b": False, "again": True}


@pytest.mark.parametrize(
    ("version", "stands"),
    [
        pytest.param(CODE.replace("line 3\n", "") + "mine\n", False, id="deleted, with a new line elsewhere"),
        pytest.param(CODE.replace("line 3", "mine") + "more\n", True, id="reworded, with a new line elsewhere"),
    ],
)
def test_only_what_stands_in_a_lines_place_rewords_it(project, version, stands):
    project.commit({"code": CODE})
    change = land(project, "a", {"code": CODE.replace("line 3", "of a")})
    project.commit({"code": version})
    assert verdicts(project, change) == {"a": stands}


def test_a_line_that_a_file_has_twice_does_not_part_a_rewording_from_what_it_replaces(project):
    project.commit({"code": "try:\n" + CODE})
    change = land(project, "a", {"code": "try:\n" + CODE.replace("line 3", "try:\nof a")})
    project.commit({"code": "try:\n" + CODE.replace("line 3", "mine")})
    assert verdicts(project, change) == {"a": True}


def test_an_undo_that_puts_other_lines_in_a_tasks_place_does_not_reword_it(project):
    project.commit({"code": CODE.replace("line 3", "line 3\nolder")})
    twin = land(project, "twin", {"code": ADDED})
    project.commit({"code": CODE})
    change = land(project, "a", {"code": ADDED + "of a\n"})
    project.git("reset", "-q", "--hard", history.revert(Repo.at(project.repo), [twin], project.head))
    assert verdicts(project, twin, change) == {"twin": False, "a": False}


@pytest.mark.parametrize("message", ["Feature\n\n* {}\n\n* More", "Feature\n\n* More\n\n* {}", "{}\n\nMore"])
@pytest.mark.parametrize("is_undo", [False, True], ids=["revert", "undo"])
def test_a_squash_with_one_revert_in_it_can_bring_a_task(project, is_undo, message):
    project.commit({"code": CODE})
    first = land(project, "a", {"code": ADDED})
    if is_undo:
        project.git("reset", "-q", "--hard", history.revert(Repo.at(project.repo), [first], project.head))
    else:
        project.git("revert", "--no-edit", "HEAD")
    of_revert = project.git("log", "-1", "--format=%B")
    second = land(project, "b", {"code": CODE + "of b\n"})
    squash(project, first.commit, message.format(of_revert))
    assert verdicts(project, first, second) == {"a": False, "b": True}


def test_a_task_that_brings_an_earlier_ones_lines_back_comes_with_the_squash_that_builds_on_it(project):
    changes = [land(project, "first", {"x": "red\n"}), land(project, "second", {"x": "green\n"})]
    changes += [land(project, "third", {"x": "red\n\n"}), land(project, "last", {"x": "red\n\nlast\n"})]
    squash(project, changes[0].commit)
    assert verdicts(project, *changes) == dict.fromkeys(["first", "second", "third", "last"], True)


def test_reverting_a_squash_takes_out_a_task_whose_lines_replaced_others_only_in_that_squash(project):
    older = project.commit({"code": CODE.replace("line 3\n", "line 3\nolder\n")})
    project.commit({"code": CODE})
    change = land(project, "a", {"code": ADDED})
    squash(project, older)
    project.commit({"code": ADDED + "mine\n"})
    project.git("revert", "-n", "HEAD^")
    project.git("commit", "-qm", "Back that out")
    assert verdicts(project, change) == {"a": False}


def test_a_lost_change_keeps_its_age_in_a_later_squash(project):
    base = project.commit({"code": CODE})
    first = replace(land(project, "a", {"code": ADDED}), time=1)
    message = project.git("log", "-1", "--format=Feature%n%n* %B")
    second = replace(land(project, "b", {"code": ADDED + "of b\n"}), time=2)
    squash(project, base, message)
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    assert list(verdicts(project, first, second)) == ["a", "b"]


def test_a_squash_that_names_a_tasks_undo_and_leaves_its_lines_has_done_it_again(project):
    change = land(project, "a", {"code": ADDED})
    project.git("reset", "-q", "--hard", history.revert(Repo.at(project.repo), [change], project.head))
    of_undo = project.git("log", "-1", "--format=%B")
    project.commit({"code": ADDED + "mine\n"})
    squash(project, change.commit, f"Feature\n\n* {of_undo}\n\n* Again")
    assert verdicts(project, change) == {"a": True}
