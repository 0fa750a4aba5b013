"""What a makefile's recipes may do outside the project. All that is run stays in a scratch HOME."""

import os
import subprocess

import pytest

from backtrail.shell.effects import effects_of

MAKEFILE = """\
-include settings.mk missing.mk
CACHE ?= $(HOME)/cache # a comment
OUT := ../a
OUT := $(OUT) ../b
OUT += ../c
LATE = $(DEFINED_LATER)/x
DEFINED_LATER = ../d
UP != dirname $(CURDIR)

define wipe
@echo wiping
-rm -r ../a
endef

.PHONY: first clean
first: ; rm -r ../b

clean: ## Removes the output
\t-@$(RM) -r build \\
\t\t$(OUT)

ifdef NEVER
distclean: never
else
distclean: clean | late
endif
\trm -rf $(CACHE)
late:
\trm ${LATE}
cache:
\trm -rf $(CACHE)
included:
\trm -rf $(SITE)
canned:
\t$(wipe)
loop:
\tfor name in a c; do rm -r ../$$name; done
folders:
\tcd ../d
\trm -f x
\tcd ../c && rm x
shell:
\trm -r $(shell dirname $(CURDIR))/a $(UP)/b $(wildcard ../c/*)
nested:
\t$(MAKE) -C src clean
../d/new: ../a/x
\trm $<
"""
LINES = [
    "make",
    "make -j 4",
    "make -j clean",
    "make distclean",
    "make cache CACHE=../b",
    "CACHE=../c make cache",
    "make included",
    "make canned",
    "make loop",
    "make folders",
    "make shell",
    "make nested",
    "make ../d/new",
    "make -f src/Makefile -C . other",
    "make missing",
]
FILES = ["a/x", "b/x", "c/x", "d/x", "cache/x", "site/x"]


@pytest.fixture
def top(tmp_path):
    top = tmp_path.resolve() / "top"
    for name in [*FILES, "p/build/x", "p/src/x"]:
        (top / name).parent.mkdir(parents=True)
        (top / name).write_text("mine")
    (top / "p/Makefile").write_text(MAKEFILE)
    (top / "p/settings.mk").write_text("SITE = ~/site\n")
    (top / "p/src/Makefile").write_text("clean:\n\trm -r ../../d\nother:\n\trm -r ../c\n")
    return top


def effects(top, line):
    return effects_of(line, str(top / "p"), str(top), {"HOME": str(top)})


def at_risk(top, line):
    removed = effects(top, line).removed
    return [name for name in FILES if {str(top / name), str((top / name).parent)} & removed.keys()]


@pytest.mark.parametrize("line", LINES)
def test_it_foresees_what_make_removes(top, line):
    foreseen = at_risk(top, line)
    environment = {"HOME": str(top), "PATH": os.environ["PATH"]}
    subprocess.run(["sh", "-c", line], cwd=top / "p", env=environment, capture_output=True)
    assert foreseen == [name for name in FILES if not (top / name).exists()]
    assert foreseen or "missing" in line


def test_a_byte_order_mark_and_crlf_change_nothing(top):
    expected = effects(top, "make distclean")
    (top / "p/Makefile").write_text(MAKEFILE, encoding="utf-8-sig", newline="\r\n")
    assert effects(top, "make distclean") == expected


def test_it_is_no_evidence_about_the_project_and_nothing_is_certain(top):
    found = effects(top, "make distclean")
    assert found.removed
    assert not any(found.removed.values())
    assert not [path for path in (*found.named, *found.removed) if "build" in path]


@pytest.mark.parametrize(
    "makefile",
    [
        "all:\n\trm -rf $(UNSET)/* $(HOME) ..\n",
        "all: all\n\t$(MAKE); $(MAKE); $(MAKE); $(MAKE)\n",
        "include Makefile Makefile\nall:\n",
        "A = $(A)$(A)$(A)$(A)\nall:\n\techo $(A)\n",
        "A := aa\n" + "A := $(A)$(A)\n" * 200 + "all:\n\techo $(A)\n",
        "all:\n\t" + "$(" * 9000,
        "all:\n" + "\techo a\n" * 3900,
        "define open\n",
        ":\n\t$",
    ],
    ids=lambda makefile: makefile[:20],
)
def test_a_strange_makefile_costs_the_rest_of_the_line_nothing(top, makefile):
    (top / "p/Makefile").write_text(makefile)
    found = effects(top, "make; sh -c 'rm ../a/x'")
    assert found.removed == {str(top / "a/x"): True}
    assert found.complete


def test_what_a_recipe_did_outside_goes_back(project, scratch_home):
    (scratch_home / "site").mkdir()
    (scratch_home / "site/page").write_text("mine")
    recipe = "\trm -r $(HOME)/site\n\tmkdir $(HOME)/bin\n\tcp Makefile $(HOME)/bin/tool\n"
    project.write({"Makefile": "install:\n" + recipe})
    project.cli("run", "--", "make", "install")
    assert not (scratch_home / "site").exists()
    project.cli("rollback", "--yes")
    assert (scratch_home / "site/page").read_text() == "mine"
    assert not (scratch_home / "bin").exists()
