"""Every operation on a workspace. One line here makes a method callable from outside the engine.

Arguments, results and errors may cross to the service, so they must survive `pickle`. Operations
on the store as a whole are declared in the same way, in `upkeep.keeper`.
"""

from backtrail.door import Operations, operation
from backtrail.history.history import History
from backtrail.history.lookups import Lookups
from backtrail.memory.ledger_editor import LedgerEditor
from backtrail.memory.memory import Memory
from backtrail.record.recorder import Recorder
from backtrail.rewind.rewinder import Rewinder
from backtrail.upkeep.recoverer import Recoverer
from backtrail.upkeep.status import Overview


class RecorderOperations(Operations):
    """Records sessions, turns and steps, and makes saves."""

    is_recording = operation(Recorder.is_recording)
    start_session = operation(Recorder.start_session)
    end_session = operation(Recorder.end_session)
    session_state = operation(Recorder.session_state)
    save_session_state = operation(Recorder.save_session_state)
    save = operation(Recorder.save)
    delete_save = operation(Recorder.delete_save)
    begin_turn = operation(Recorder.begin_turn)
    end_turn = operation(Recorder.end_turn)
    begin_step = operation(Recorder.begin_step)
    end_step = operation(Recorder.end_step)
    stop_commands = operation(Recorder.stop_commands)
    end_hooks = operation(Recorder.end_hooks)
    begin_part = operation(Recorder.begin_part)
    end_part = operation(Recorder.end_part)
    end_step_if_alone = operation(Recorder.end_step_if_alone)
    parts_left_open = operation(Recorder.parts_left_open)
    is_taking_first_snapshot = operation(Recorder.is_taking_first_snapshot)
    observe = operation(Recorder.observe)


class HistoryOperations(Operations):
    """Reads the timeline: entries, diffs and contents."""

    log = operation(History.log)
    log_elsewhere = operation(History.log_elsewhere)
    echoes = operation(History.echoes)
    ids = operation(History.ids)
    entries = operation(History.entries)
    pulse = operation(History.pulse)
    entry = operation(History.entry)
    sessions = operation(History.sessions)
    session = operation(History.session)
    first_prompts = operation(History.first_prompts)
    diff = operation(History.diff)
    changes = operation(History.changes)
    patches = operation(History.patches)
    chunks = operation(History.chunks)
    chunk = operation(History.chunk)


class LookupsOperations(Operations):
    """The short reads that blame, export and bisect are made of."""

    objects = operation(Lookups.objects)
    with_copies = operation(Lookups.with_copies)
    present = operation(Lookups.present)
    moment = operation(Lookups.moment)
    entry_boundaries = operation(Lookups.entry_boundaries)
    step_boundaries = operation(Lookups.step_boundaries)
    rewinds_since = operation(Lookups.rewinds_since)
    name_of = operation(Lookups.name_of)
    root_of = operation(Lookups.root_of)
    edits = operation(Lookups.edits)
    tree_with = operation(Lookups.tree_with)
    private_among = operation(Lookups.private_among)
    masker = operation(Lookups.masker)
    git_hash = operation(Lookups.git_hash)
    locate = operation(Lookups.locate)
    lineage = operation(Lookups.lineage)


class RewinderOperations(Operations):
    """Plans and applies rollbacks, restores and redos."""

    live_sessions = operation(Rewinder.live_sessions)
    plan = operation(Rewinder.plan)
    hunks = operation(Rewinder.hunks)
    whole_session = operation(Rewinder.whole_session)
    net_work = operation(Rewinder.net_work)
    apply = operation(Rewinder.apply)
    divide = operation(Rewinder.divide)
    tie = operation(Rewinder.tie)


class MemoryOperations(Operations):
    """The agent's notes and ledger, and what is put in front of it."""

    write = operation(Memory.write)
    read = operation(Memory.read)
    grep = operation(Memory.grep)
    generations = operation(Memory.generations)
    note_at = operation(Memory.note_at)
    recall = operation(Memory.recall)
    latest_note = operation(Memory.latest_note)
    add = operation(LedgerEditor.add)
    catch_up = operation(Memory.catch_up)
    sessions = operation(LedgerEditor.sessions)
    items = operation(LedgerEditor.items)
    show = operation(Memory.show)
    remember = operation(LedgerEditor.remember)
    edit = operation(LedgerEditor.edit)
    forget = operation(LedgerEditor.forget)
    handoff = operation(Memory.handoff)
    preview = operation(Memory.preview)
    block = operation(Memory.block)
    messages = operation(Memory.messages)
    report_usage = operation(Memory.report_usage)
    compacted = operation(Memory.compacted)
    take_booking = operation(Memory.take_booking)
    inherit = operation(Memory.inherit)
    forget_turns = operation(Memory.forget_turns)
    status = operation(Memory.status)
    tools = operation(Memory.tools)
    run_tool = operation(Memory.run_tool)


class OverviewOperations(Operations):
    """How the workspace stands."""

    status = operation(Overview.status)
    coverage = operation(Overview.coverage)
    notices = operation(Overview.notices)


class RecovererOperations(Operations):
    """The part of `backtrail.recover` that runs in the workspace."""

    catch_up = operation(Recoverer.catch_up)
    recover = operation(Recoverer.recover)
