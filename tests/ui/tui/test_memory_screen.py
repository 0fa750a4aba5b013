from backtrail.memory.conversation import AgentReply, UserPrompt


def test_searching_correcting_pinning_and_forgetting(local, browse):
    memory = local.ws.memory
    filler = [AgentReply(f"Filler {number}.") for number in range(450)]
    memory.add(
        "s", [UserPrompt("use [b]tabs[/b] \x1b[2J"), AgentReply("A stale lockfile."), *filler]
    )

    async def scenario(user):
        await user.press("m", "Filler 449")
        for _ in range(3):
            await user.press("end")
            await user.pilot.pause(0.3)
        await user.sees("use [b]tabs[/b]", "After it")
        await user.press("slash l o c k f i l e enter")
        await user.until(lambda: "▌    2 reply" in user.screen())
        await user.press("e", "Edit record 2")
        await user.press("f7 delete ctrl+s", "Edit record 2", "empty")
        await user.press("l o c k f i l e enter x ctrl+s", "Saved record 2")
        await user.press("p", "Pin a rule")
        await user.press("ctrl+g", "Pinned for all projects")
        await user.press("escape", "all projects ·")
        await user.press("down d", "Forget record 452")
        await user.press("y", "Forgot record 452")
        await user.press("escape", "Timeline")

    browse(local, scenario)
    [pin] = memory.items(kinds=["pin"])
    assert (pin.text, pin.everywhere) == ("lockfile\nx", True)
    assert memory.show(2).item.text == "lockfile\nx"
    assert memory.items(kinds=["reply"])[0].text == "Filler 448."
