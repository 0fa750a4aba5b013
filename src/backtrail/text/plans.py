"""A plan and a result in one sentence each, the same in every interface."""

from backtrail.rewind.model import Follow, Plan, Restore, Result
from backtrail.text.display import count


def _subjects(plan: Plan) -> str:
    ids = [str(subject.id) for subject in plan.subjects]
    kind = plan.subjects[0].kind if ids else "turn"
    noun = "outside entry" if kind == "outside" else kind
    if len(ids) > 4:
        return f"{len(ids)} {noun}s, {ids[0]} to {ids[-1]}"
    return f"{noun}{'s' * (len(ids) > 1)} {', '.join(ids)}"


def _moment(request: Restore) -> str:
    step = f"step {request.step} of " if request.step is not None else ""
    return f"{'before' if request.before else 'after'} {step}entry {request.entry}"


def headline(plan: Plan) -> str:
    if isinstance(plan.request, Restore):
        return f"Restore the files as they were {_moment(plan.request)}"
    if isinstance(plan.request, Follow):
        return "Move the files with the conversation"
    return f"{'Take back' if plan.kind == 'redo' else 'Roll back'} {_subjects(plan)}"


def outcome(result: Result) -> str:
    plan = result.plan
    if result.aborted:
        return f"Nothing was changed, because of {count(len(plan.conflicts), 'conflict')}."
    if result.entry is None:
        left = result.skipped or result.failed
        return "Nothing was changed." if left else "Nothing to do: no covered file would change."
    if isinstance(plan.request, Restore):
        done = f"Restored to {_moment(plan.request)}"
    elif isinstance(plan.request, Follow):
        done = "Moved the files with the conversation"
    else:
        done = f"{'Took back' if plan.kind == 'redo' else 'Rolled back'} {_subjects(plan)}"
    merged = sum(file.merged for file in result.changed)
    left_out = len(result.skipped) + len(result.failed)
    facts = [
        f"{count(len(result.changed), 'file')} changed",
        f"later edits kept in {count(merged, 'file')}" if merged else "",
        f"{count(len(plan.kept), 'other path')} kept" if plan.kept else "",
        f"{left_out:,} skipped" if left_out else "",
        f"{len(plan.uncovered):,} not covered" if plan.uncovered else "",
    ]
    return f"{done}: {', '.join(filter(None, facts))}."
