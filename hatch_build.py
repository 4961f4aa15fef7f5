"""Fill in the `semantic` extra for the machine that builds the package.

onnxruntime has no source package, so asking for it where it has no wheel fails the whole install. Environment markers
can name a Python and a processor, but not a C library or a macOS version. skillmem is built where it is installed, so
this hook looks at those two. Without the extra's packages, recall works on words and says why.
"""

from collections.abc import Collection
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import platform_tags

_NEWEST = "python_version < '3.15'"
_OLDER = "python_version < '3.14'"
#: The wheel platforms that onnxruntime needs, best first, and the Pythons that it has a wheel for on each.
_MARKERS = {
    "manylinux_2_28_x86_64": _NEWEST,
    "manylinux_2_28_aarch64": _NEWEST,
    "win_amd64": _NEWEST,
    "win_arm64": _NEWEST,
    "macosx_14_0_arm64": _NEWEST,
    "macosx_13_0_arm64": _OLDER,
    "macosx_13_0_x86_64": _OLDER,
}


def semantic_extra(packages: list[str], platforms: Collection[str]) -> list[str]:
    """The requirements of the extra on a machine that takes wheels for *platforms*."""
    marker = next((marker for platform, marker in _MARKERS.items() if platform in platforms), None)
    return [f"{package}; {marker}" for package in packages] if marker else []


class SemanticExtra(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["optional-dependencies"] = {"semantic": semantic_extra(self.config["semantic"], set(platform_tags()))}
