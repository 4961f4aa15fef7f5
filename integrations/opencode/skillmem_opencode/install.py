"""Our plugin file, and the server's entry in opencode's configuration."""

import json
import os
from importlib.resources import files

from skillmem.agents.config.file import peek
from skillmem.agents.installation import Change, File, Installation, Kind, Probe, Site, Syntax
from skillmem.agents.tools import SERVER
from skillmem_opencode import NAME
from skillmem_opencode.instructions import config_folder

_PLACEHOLDER = '"SHIM_PATH"'


def plugin(site: Site) -> str:
    return files(__package__).joinpath("plugin.js").read_text("utf-8").replace(_PLACEHOLDER, json.dumps(str(site.shim)))


def installation(site: Site) -> Installation:
    folder = config_folder(site.user, site.env)
    # opencode merges both files, so ours goes wherever an entry of that name already is.
    both = [folder / "opencode.jsonc", folder / "opencode.json"]
    holding = [path for path in both if peek(path, Syntax.JSONC).has(("mcp", SERVER))]
    configs = [File(path, Syntax.JSONC) for path in holding or [both[0] if os.path.exists(both[0]) else both[1]]]
    # Without `codemode`, version 2 offers the tools only to generated code.
    server = {"type": "local", "command": site.server(), "codemode": False}
    command = site.hook(NAME, windows_shell="cmd")

    def probes(conversation: str, line: str) -> list[Probe]:
        return [
            Probe(command, {"event": "before-tool", "session": conversation, "tool": "bash", "args": {"command": line}})
        ]

    return Installation(
        changes=[
            # opencode would add this itself, and then a file that we made would outlast us.
            Change(configs[0], Kind.DEFAULT, ("$schema",), "https://opencode.ai/config.json"),
            *(Change(config, Kind.SETTING, ("mcp", SERVER), server) for config in configs),
            Change(File(folder / "plugins" / f"{SERVER}.js", Syntax.TEXT), Kind.WHOLE, ("text",), plugin(site)),
        ],
        folders=[folder],
        programs=["opencode", "opencode2"],
        probes=probes,
    )
