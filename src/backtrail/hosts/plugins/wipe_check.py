"""A plugin runs this for a shell call that no service took, so that wipes are still guarded.

It reads one request on standard input, and prints the response.
"""

import sys

from backtrail.hosts import guard, registry
from backtrail.hosts.plugins import protocol
from backtrail.service.environment import find_places
from backtrail.settings import in_language


def main() -> None:
    request, response = protocol.decode(sys.stdin.buffer.read()), protocol.Response()
    step = request.event
    assert isinstance(step, protocol.ToolStart)
    if call := registry.plugin_adapter(request.host).call_of(step, request.agent, None):
        places = find_places()
        with in_language(places, request.locale):
            response.add_ruling(guard.on_wipes(call, places, None, lambda: step.means))
    sys.stdout.buffer.write(protocol.encode(response))


if __name__ == "__main__":
    main()
