import errno
import pickle

import pytest

import backtrail
from backtrail import errors
from backtrail.text.causes.upkeep import UpkeepCause


def kinds(base=errors.BacktrailError):
    return [base, *(kind for child in base.__subclasses__() for kind in kinds(child))]


def test_every_error_survives_pickle(local):
    with local.ws.turn():
        local.write({"a": "agent\n"})
    local.write({"a": "user\n"})
    with pytest.raises(backtrail.ConflictError) as conflict:
        local.ws.rollback()
    made = {type(error): error for error in (conflict.value, errors.DamagedObjectError())}
    for kind in (kind for kind in kinds() if kind in made or "__init__" not in vars(kind)):
        error = made.get(kind) or kind(UpkeepCause.NO_WORKSPACE(id=7))
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), copy.args) == (kind, str(error), error.args)
        assert copy.message.cause is error.message.cause
    assert [f.path for f in pickle.loads(pickle.dumps(conflict.value)).plan.conflicts] == ["a"]


def test_a_full_workspace_disk_is_not_blamed_on_the_store():
    with pytest.raises(errors.FileSystemError) as caught, errors.explained():
        raise OSError(errno.ENOSPC, "No space left on device", "/project/a")
    assert "/project/a" in str(caught.value) and "gc" not in str(caught.value)
