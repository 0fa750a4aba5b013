"""What an `OSError` from the file system means to its caller."""

import errno


def is_gone(error: OSError) -> bool:
    """The name is missing, or a folder on the way to it is no longer a real folder."""
    return error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


def is_unreadable(error: OSError) -> bool:
    return error.errno in (errno.EACCES, errno.EPERM, errno.EIO, errno.ENAMETOOLONG, errno.ESTALE)


def is_out_of_reach(error: OSError) -> bool:
    return is_gone(error) or is_unreadable(error)


def is_other_type(error: OSError) -> bool:
    """What was to be read as a file or as a link is something else by now."""
    return error.errno in (errno.ELOOP, errno.EINVAL, errno.EISDIR, errno.ENXIO, errno.EAGAIN)


def is_in_the_way(error: OSError) -> bool:
    """The name is taken, or the folder is not empty."""
    return error.errno in (errno.EEXIST, errno.ENOTEMPTY)


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)
