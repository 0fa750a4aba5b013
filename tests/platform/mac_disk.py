"""`mac_disk.py KIND FOLDER MOUNT`: shows a folder as one of a Mac's file systems treats names."""

import os
import sys
from unicodedata import normalize

from mfusepy import FUSE, Operations

KIND, BACKING, MOUNT = sys.argv[1:]


def compared(name):
    return normalize("NFD", name if KIND == "case-sensitive APFS" else name.casefold())


def stored(name):
    return normalize("NFD", name) if KIND == "HFS+" else name


def find(path):
    at = BACKING
    for name in filter(None, path.split("/")):
        alike = (other for other in os.listdir(at) if compared(other) == compared(name))
        at = os.path.join(at, next(alike, stored(name)))
    return at


class Disk(Operations):
    use_ns = True

    def getattr(self, path, fh=None):
        info = os.lstat(find(path))
        fields = ("st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size")
        plain = {name: getattr(info, name) for name in fields}
        return plain | {f"st_{t}time": getattr(info, f"st_{t}time_ns") for t in "amc"}

    def readdir(self, path, fh):
        return [(name, self.getattr(f"{path}/{name}"), 0) for name in os.listdir(find(path))]

    def create(self, path, mode, flags=None):
        return os.open(find(path), os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)

    def open(self, path, flags):
        return os.open(find(path), flags)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def release(self, path, fh):
        os.close(fh)

    def truncate(self, path, length, fh=None):
        os.truncate(find(path), length)

    def rename(self, old, new):
        os.rename(find(old), find(new))

    def mkdir(self, path, mode):
        os.mkdir(find(path), mode)

    def rmdir(self, path):
        os.rmdir(find(path))

    def unlink(self, path):
        os.unlink(find(path))

    def chmod(self, path, mode):
        os.chmod(find(path), mode)

    def chown(self, path, user, group):
        os.chown(find(path), user, group)


FUSE(Disk(), MOUNT, foreground=True, nothreads=True, use_ino=True, entry_timeout=0, attr_timeout=0)
