import os
import re
import subprocess
from pathlib import Path

from support import BACKTRAIL, Project


def test_the_tutorial_does_what_it_says(tmp_path, scratch_home):
    page = Path(__file__).parents[1] / "docs/first-steps.md"
    script = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    (scratch_home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    path = f"{Path(BACKTRAIL).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    shop = Project(tmp_path / "shop")
    assert shop.read("app.py") == 'price = 10\n\n\n\ngreeting = "welcome"\n'
    assert shop.read("data/orders.csv") == "alice,42\n"
    assert shop.read(".env") == "API_TOKEN=my-only-copy\n"
    assert shop.git("log", "--format=%s") == "Start\n"
