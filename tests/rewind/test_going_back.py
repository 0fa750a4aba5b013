import pytest
from support import Agent, numbered

from backtrail import ConflictError, Rollback
from backtrail.errors import NotFoundError, UsageError
from backtrail.rewind.model import Follow


@pytest.fixture
def agent(local):
    local.write({"a": numbered(), "b": "b\n", ".gitignore": "*.log\ndata/\n"})
    return Agent(local)


@pytest.fixture
def ws(local, agent):
    return local.ws


def undone(ws):
    return {entry.id for entry in ws.log() if entry.kind == "turn" and entry.undone}


def three_turns(agent):
    """Their ids, and the folder before the first and after each."""
    turns, states = [], [agent.project.tree()]
    for line in (1, 5, 9):
        turns.append(agent.turn(f"sed -i {line}s/.*/agent/ a; touch new{line}"))
        states.append(agent.project.tree())
    return turns, states


class TestRollback:
    def test_repeating_it_walks_back_past_idle_turns_and_redo_walks_forward(self, local, agent, ws):
        _, states = three_turns(agent)
        agent.turn("true")
        for state in states[-2::-1]:
            ws.rollback()
            assert local.tree() == state
        with pytest.raises(NotFoundError):
            ws.rollback()
        for state in states[1:]:
            ws.redo()
            assert local.tree() == state
        with pytest.raises(NotFoundError):
            ws.redo()
        assert not undone(ws)

    def test_it_takes_its_sessions_later_turns_and_no_others(self, local, agent, ws):
        first = agent.turn({"a": numbered(l1="agent")})
        Agent(local, "other").turn({"a": numbered(l1="agent", l5="other")})
        later = agent.turn({"a": numbered(l1="agent", l5="other", l9="agent")})
        ws.rollback(first)
        assert (local.read("a"), undone(ws)) == (numbered(l5="other"), {first, later})

    def test_a_turn_that_is_already_undone_is_not_undone_twice(self, local, agent, ws):
        turns, states = three_turns(agent)
        ws.rollback(turns[1], only=True)
        ws.rollback(turns[0])
        assert local.tree() == states[0]
        again = ws.rollback(turns[0])
        assert (again.entry, again.exit_code) == (None, 0)

    def test_paths_leave_the_rest_of_the_turn_in_effect(self, local, agent, ws):
        before = local.tree()
        agent.turn("echo x > a; echo x > b; mkdir d dd; touch d/x dd/x")
        ws.rollback(paths=["a", "d"])
        assert (local.read("a"), local.read("b"), undone(ws)) == (numbered(), "x\n", set())
        assert not (local / "d").exists() and (local / "dd/x").exists()
        ws.rollback()
        assert local.tree() == before

    def test_the_users_mode_and_lines_both_stay(self, local, agent, ws):
        agent.turn({"a": numbered(l1="agent")})
        (local / "a").write_bytes(numbered(l1="agent", l9="é").encode("latin-1"))
        (local / "a").chmod(0o700)
        ws.rollback()
        assert local.tree()["a"] == ("file", 0o700, numbered(l9="é").encode("latin-1"))

    def test_a_new_folder_stays_for_the_users_file_in_it(self, local, agent, ws):
        agent.turn({"d/x": "agent\n"})
        local.write({"d/mine": "user\n"})
        assert ws.rollback().exit_code == 0
        assert [path for path in local.tree() if path.startswith("d/")] == ["d/mine"]

    def test_what_the_user_already_undid_is_no_conflict(self, local, agent, ws):
        agent.turn("touch new; echo x > b")
        agent.run("rm new; echo b > b")
        assert ws.rollback().changed == []

    def test_a_save_cannot_be_rolled_back(self, ws):
        with pytest.raises(UsageError, match="restore 1"):
            ws.rollback(ws.save())


class TestConflicts:
    @pytest.mark.parametrize(
        ("by_agent", "by_user", "reason"),
        [
            ("sed -i 5s/.*/agent/ a", "sed -i 6s/.*/user/ a", "adjacent lines"),
            ("printf '\\0' >> a", "sed -i 1s/.*/user/ a", "binary"),
            ("seq 9 > new", "echo user >> new", "changed since"),
            ("rm a", "echo user > a", "created again since"),
            ("echo x >> a", "rm a", "deleted since"),
            ("rm a; mkdir a", "touch a/mine", "holds 1 other file"),
            ("ln -sf x b", "ln -sf y b", "changed since"),
        ],
    )
    def test_each_kind_aborts_can_be_forced_and_can_be_had_back(
        self, local, agent, ws, by_agent, by_user, reason
    ):
        start = local.tree()
        agent.turn(by_agent, "touch other")
        agent.run(by_user)
        users = local.tree()
        with pytest.raises(ConflictError) as raised:
            ws.rollback()
        [conflict] = raised.value.plan.conflicts
        assert reason in conflict.conflict
        assert local.tree() == users
        ws.rollback(on_conflict="force")
        assert local.tree() == start
        ws.redo()
        assert local.tree() == users

    def test_forcing_keeps_the_users_lines_that_do_not_overlap(self, local, agent, ws):
        agent.turn({"a": numbered(l1="agent")})
        local.write({"a": numbered(l1="user", l9="user")})
        ws.rollback(on_conflict="force")
        assert local.read("a") == numbered(l9="user")

    def test_skipped_files_stay_pending_and_can_be_retried(self, local, agent, ws):
        earlier = agent.turn("touch earlier")
        turn = agent.turn({"a": "agent\n", "b": "agent\n"})
        local.write({"b": "user\n"})
        assert ws.rollback(on_conflict="skip").exit_code == 3
        assert (local.read("a"), local.read("b")) == (numbered(), "user\n")
        assert ws.history.entry(turn).pending == ["b"]
        assert [subject.id for subject in ws.rollback().plan.subjects] == [earlier]
        local.write({"b": "agent\n"})
        ws.rollback(turn)
        assert (local.read("b"), ws.history.entry(turn).pending) == ("b\n", [])

    def test_single_conflicts_can_be_forced(self, local, agent, ws):
        agent.turn({"a": "agent\n", "b": "agent\n"})
        local.write({"a": "user\n", "b": "user\n"})
        ws.rewinder.apply(Rollback(), "skip", force=["b"])
        assert (local.read("a"), local.read("b")) == ("user\n", "b\n")


class TestAPlanIsAppliedExactly:
    def test_an_edit_after_the_preview_is_never_forced(self, local, agent, ws):
        agent.turn({"a": "agent\n", "b": "agent\n"})
        plan = ws.rewinder.plan(Rollback())
        local.write({"b": "user\n"})
        assert ws.rewinder.apply(plan).aborted
        assert [note.path for note in ws.rewinder.apply(plan, "force").skipped] == ["b"]
        assert (local.read("a"), local.read("b")) == (numbered(), "user\n")

    def test_a_turn_after_the_preview_is_left_alone(self, local, agent, ws):
        shown = agent.turn({"a": "agent\n"})
        plan = ws.rewinder.plan(Rollback())
        agent.turn("mkdir d; touch d/x")
        ws.rewinder.apply(plan, "skip")
        assert (local.read("a"), (local / "d/x").exists(), undone(ws)) == (
            numbered(),
            True,
            {shown},
        )

    def test_forcing_a_folder_away_spares_what_came_since(self, local, agent, ws):
        agent.turn("rm b; mkdir b")
        local.write({"b/mine": "user\n"})
        plan = ws.rewinder.plan(Rollback())
        local.write({"b/later": "user\n"})
        assert ws.rewinder.apply(plan, "force").skipped
        assert (local / "b/later").exists()


class TestRestore:
    def test_it_overrides_everyone_and_can_be_taken_back(self, local, agent, ws):
        turns, states = three_turns(agent)
        local.write({"a": "user\n", "mine": "user\n"})
        users = local.tree()
        ws.restore(turns[0])
        assert (local.tree(), undone(ws)) == (states[1], set(turns[1:]))
        ws.redo()
        assert (local.tree(), undone(ws)) == (users, set())

    def test_rollback_goes_on_from_where_it_leads(self, local, agent, ws):
        turns, states = three_turns(agent)
        ws.restore(turns[0], before=True)
        assert local.tree() == states[0]
        ws.restore(turns[1])
        ws.rollback()
        assert local.tree() == states[1]

    def test_a_turn_that_began_later_but_wrote_earlier_stays_in_effect(self, local, agent, ws):
        turn = agent.prompt()
        Agent(local, "other").turn({"b": "other\n"})
        agent.edit({"a": "agent\n"})
        agent.stop()
        agent.turn("touch later")
        ws.restore(turn)
        ws.rollback(session="other")
        assert local.read("b") == "b\n"

    def test_steps_and_paths(self, local, agent, ws):
        turn = agent.turn({"a": "1", "b": "1"}, {"a": "2", "b": "2"}, {"a": "3", "b": "3"})
        ws.restore(turn, step=2)
        ws.restore(turn, step=2, before=True, paths=["b"])
        assert (local.read("a"), local.read("b")) == ("2", "1")
        with pytest.raises(NotFoundError, match="no step 4"):
            ws.restore(turn, step=4)
        with pytest.raises(NotFoundError, match="neither now nor"):
            ws.restore(turn, paths=["typo"])

    def test_ignored_files_come_back_only_if_missing_or_named(self, local, ws):
        local.write({"src/gone.log": "old", "src/changed.log": "old"})
        entry = ws.save()
        (local / "src/gone.log").unlink()
        local.write({"src/changed.log": "new", "src/added.log": "new", "data/x": "new"})
        for paths in ([], ["src"]):
            ws.restore(entry, paths=paths)
            logs = [local.read(f"src/{name}.log") for name in ("gone", "changed", "added")]
            assert (logs, local.read("data/x")) == (["old", "new", "new"], "new")
        ws.restore(entry, paths=["src/changed.log"])
        assert local.read("src/changed.log") == "old"

    def test_a_named_ignored_folder_comes_back_whole(self, local, agent, ws):
        local.write({"data/x": "old", "data/y": "old"})
        turn = agent.turn("touch first", "rm data/y; echo new > data/x")
        ws.restore(turn, before=True, paths=["data"])
        assert (local.read("data/x"), local.read("data/y")) == ("old", "old")


class TestRedo:
    def test_it_keeps_edits_made_since_the_rollback(self, local, agent, ws):
        agent.turn({"a": numbered(l1="agent")})
        ws.rollback()
        local.write({"a": numbered(l9="user")})
        ws.redo()
        assert local.read("a") == numbered(l1="agent", l9="user")
        ws.rollback()
        assert local.read("a") == numbered(l9="user")

    def test_it_meets_conflicts_as_a_rollback_does(self, local, agent, ws):
        agent.turn({"a": "agent\n", "b": "agent\n"})
        rollback = ws.rollback().entry
        local.write({"b": "user\n"})
        with pytest.raises(ConflictError):
            ws.redo()
        ws.redo(on_conflict="skip")
        assert (local.read("a"), local.read("b")) == ("agent\n", "user\n")
        ws.rollback(rollback, on_conflict="force")
        assert local.read("b") == "agent\n"


class TestFollow:
    def move(self, ws, leave=(), enter=()):
        assert not ws.rewinder.apply(Follow(leave=tuple(leave), enter=tuple(enter))).exit_code

    def test_back_and_forward(self, local, agent, ws):
        turns, states = three_turns(agent)
        self.move(ws, leave=turns[1:])
        assert local.tree() == states[1]
        self.move(ws, enter=turns[1:2])
        assert local.tree() == states[2]
        self.move(ws, enter=turns)
        assert (local.tree(), undone(ws)) == (states[3], set())
        with pytest.raises(NotFoundError):
            ws.redo()

    def test_across_to_a_sibling_keeps_the_users_edit(self, local, agent, ws):
        one = agent.turn({"a": numbered(l1="one"), "one": ""})
        self.move(ws, leave=[one])
        two = agent.turn({"a": numbered(l1="two"), "two": ""})
        local.write({"a": numbered(l1="two", l9="user")})
        self.move(ws, leave=[two], enter=[one])
        assert (local.read("a"), undone(ws)) == (numbered(l1="one", l9="user"), {two})
        assert (local / "one").exists() and not (local / "two").exists()
        ws.redo()
        assert (local.read("a"), undone(ws)) == (numbered(l1="two", l9="user"), {one})


def test_a_bare_rollback_points_to_skipped_files(local):
    turn = local.turn("echo agent > a; touch b")
    local.write({"a": "user\n"})
    local.cli("rollback", "--yes", "--on-conflict", "skip", code=3)
    assert f"`backtrail rollback {turn}` retries" in local.cli("rollback", "--yes", code=1).err
