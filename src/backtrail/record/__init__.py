"""Records turns and steps, and decides whose each change is.

Before a step, `recorder` takes a snapshot, `targets` reads what the call names, and `protection`
copies or holds what it could destroy. After it, `observer` takes another, and `filing` puts each
difference under a step or an outside entry, by `origins` and `attribution`. `step_end` then hands
back what happened while the step was only waiting, or was already over.

A snapshot and its changes are one transaction. A step whose end is never reported is closed by a
later snapshot, and its changes are marked uncertain.
"""
