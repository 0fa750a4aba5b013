"""Records a made-up project in a scratch folder, and saves the browser as docs/timeline.svg."""

import asyncio
import os
import re
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import backtrail
from backtrail import Outcome, ToolCall

OUTPUT = Path(__file__).parents[1] / "docs" / "timeline.svg"
SIZE = (124, 38)
CLAUDE, CODEX = ("7f3a91c2", "claude-code"), ("b20e64d8", "codex")

CLIENT = '''\
import httpx

from shop.settings import PAYMENTS_URL


def charge(order):
    """Take the payment for an order."""
    body = {"amount": order.total, "currency": order.currency}
    response = httpx.post(f"{PAYMENTS_URL}/charges", json=body)
    response.raise_for_status()
    return response.json()["id"]
'''
RETRYING = CLIENT.replace("URL\n\n", "URL\nfrom shop.retry import with_backoff\n\n").replace(
    """    response = httpx.post(f"{PAYMENTS_URL}/charges", json=body)
""",
    """    # The key makes a repeated request harmless.
    headers = {"Idempotency-Key": f"order-{order.id}"}
    response = with_backoff(
        lambda: httpx.post(f"{PAYMENTS_URL}/charges", json=body, headers=headers),
        attempts=4,
    )
""",
)


def lines(count, word):
    return "".join(f"{word}_{number} = {number}\n" for number in range(count))


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def minutes_ago(minutes):
    now = time.time
    return patch("time.time", lambda: now() - minutes * 60)


def turn(ws, minutes, who, prompt, *steps):
    """A step is files to write, or a command that changes none."""
    with minutes_ago(minutes):
        id = ws.recorder.begin_turn(prompt, *who)
        for step in steps:
            if isinstance(step, str):
                ws.recorder.begin_step(ToolCall(tool="Bash", command=step), *who)
            else:
                ws.recorder.begin_step(ToolCall(tool="Edit", paths=tuple(step)), *who)
                write(ws.root, step)
            ws.recorder.end_step("", Outcome(status=0), who[0])
        ws.recorder.end_turn(who[0])
    return id


def record(ws):
    write(ws.root, {"shop/payments.py": CLIENT, "shop/cart.py": lines(40, "cart")})
    with minutes_ago(130):
        ws.save("Before the checkout work")
    coupons = {"shop/coupons.py": lines(62, "coupon"), "shop/cart.py": lines(48, "cart")}
    turn(ws, 95, CLAUDE, "Add coupon codes to the cart", coupons)
    turn(ws, 58, CODEX, "Write tests for the cart's totals", {"tests/test_cart.py": lines(71, "t")})
    rewrite = {"shop/cart.py": lines(90, "aio"), "shop/payments.py": lines(34, "aio")}
    mistake = turn(ws, 41, CLAUDE, "Make the whole checkout async", rewrite)
    with minutes_ago(33):
        ws.rollback(mistake, reason="It broke the admin pages")
    turn(
        *(ws, 12, CLAUDE, "Retry failed payments, and never charge twice"),
        {"shop/retry.py": lines(24, "retry")},
        {"shop/payments.py": RETRYING, "tests/test_payments.py": lines(38, "t")},
        "pytest -q",
    )
    write(ws.root, {"README.md": lines(3, "note")})
    turn(ws, 2, CODEX, "Document the coupon rules", {"docs/coupons.md": lines(19, "rule")})


async def photograph(ws):
    # Its palette depends on the environment that `main` sets.
    from backtrail.ui.tui.app import BacktrailApp

    app = BacktrailApp(ws)
    async with app.run_test(size=SIZE) as pilot:
        await pilot.pause(0.5)
        await pilot.press("down", "down", "enter")
        await pilot.pause(2)
        svg = app.export_screenshot(title="backtrail", simplify=True)
    # Rich's template would have the reader's browser fetch a font.
    svg = re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code,", "Menlo, DejaVu Sans Mono, Consolas,")
    return svg.replace("<svg ", '<svg xml:space="preserve" ', 1)


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"HOME": os.path.realpath(home), "TERM": "xterm", "COLORTERM": "truecolor"}
        os.environ.pop("NO_COLOR", None)
        (root := Path(home, "code", "shop")).mkdir(parents=True)
        with backtrail.open(root, home=Path(home, "state"), service=False) as ws:
            record(ws)
            OUTPUT.write_text(asyncio.run(photograph(ws)))


if __name__ == "__main__":
    main()
