import asyncio
import time

import pytest

from backtrail.ui.tui.app import BacktrailApp


class User:
    """Presses keys, and reads the screen."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, holds):
        deadline = time.monotonic() + 20
        while not holds():
            assert time.monotonic() < deadline, self.screen()
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen() for text in texts))

    async def press(self, keys, *then_sees):
        await self.pilot.press(*keys.split())
        await self.sees(*then_sees)

    async def go_ahead(self):
        await self.sees("y go ahead")
        await self.press("y", "Timeline")

    def row(self, text):
        return next(line for line in self.screen().splitlines() if text in line)


@pytest.fixture
def browse():
    """Runs `scenario(user)` in the browser, at 80x24."""

    def run(project, scenario):
        async def main():
            app = BacktrailApp(project.ws)
            async with app.run_test(size=(80, 24), notifications=True) as pilot:
                user = User(pilot)
                await user.until(lambda: " 0 entries" not in user.screen() or not project.ws.log())
                await scenario(user)
            return app.return_value

        return asyncio.run(main())

    return run
