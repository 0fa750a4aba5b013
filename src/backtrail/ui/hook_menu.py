"""What hooks need of the menus, which are loaded only if the user asks for one."""

from backtrail.api import Workspace


def typed_menu(workspace: Workspace, name: str, line: str) -> str:
    from backtrail.ui.menus.memory import without_dialogs

    return without_dialogs(workspace, name, line)
