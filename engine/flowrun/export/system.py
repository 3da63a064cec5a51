"""What the PDF needs from the operating system, and how to install it on each."""

import os
import platform
import sys
from pathlib import Path

from flowrun.errors import NodeError

_INSTALLERS = {
    "debian": "sudo apt install",
    "fedora": "sudo dnf install",
    "arch": "sudo pacman -S",
    "alpine": "apk add",
    "darwin": "brew install",
    "win32": "pacman -S",
}
_PACKAGES = {
    "pango": {
        "debian": "libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-noto-core",
        "fedora": "pango google-noto-fonts-all",
        "arch": "pango noto-fonts",
        "alpine": "pango harfbuzz-subset font-noto-all",
        "darwin": "pango",
        "win32": "mingw-w64-ucrt-x86_64-pango",
    },
    "subset": {
        "debian": "libharfbuzz-subset0",
        "fedora": "harfbuzz",
        "arch": "harfbuzz",
        "alpine": "harfbuzz-subset",
        "darwin": "harfbuzz",
        "win32": "mingw-w64-ucrt-x86_64-harfbuzz",
    },
    "Noto": {
        "debian": "fonts-noto-core",
        "fedora": "google-noto-fonts-all",
        "arch": "noto-fonts",
        "alpine": "font-noto-all",
    },
    "Noto CJK": {
        "debian": "fonts-noto-cjk",
        "fedora": "google-noto-sans-cjk-fonts",
        "arch": "noto-fonts-cjk",
        "alpine": "font-noto-cjk",
        "darwin": "--cask font-noto-sans-cjk",
    },
    "Noto Emoji": {
        "debian": "fonts-noto-color-emoji",
        "fedora": "google-noto-emoji-fonts",
        "arch": "noto-fonts-emoji",
        "alpine": "font-noto-emoji",
        "darwin": "--cask font-noto-emoji",
    },
}
_WINDOWS_FOLDERS = r"C:\msys64\ucrt64\bin;C:\msys64\mingw64\bin;C:\Program Files\GTK3-Runtime Win64\bin"
_HOMEBREW = "/opt/homebrew/lib"


class ExportUnavailable(NodeError):
    """This machine lacks something that the format needs. The message says how to install it."""


def _system() -> str:
    if sys.platform != "linux":
        return sys.platform
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return ""
    family = f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".split()
    return next((name for name in family if name in _INSTALLERS), "")


def remedy(need: str) -> str:
    """How to install "pango", "subset" or a family of fonts here."""
    system = _system()
    if packages := _PACKAGES[need].get(system):
        where = "in an MSYS2 shell (msys2.org), " if system == "win32" else ""
        return f"{where}run: {_INSTALLERS[system]} {packages}"
    name = {"pango": "Pango", "subset": "HarfBuzz's subset library"}.get(need, f"the {need} fonts")
    return f"install {name}"


def no_pango() -> str:
    """What to tell a user whose Pango cannot be loaded."""
    if sys.platform == "darwin" and Path(_HOMEBREW, "libpangoft2-1.0.dylib").exists():
        return f"PDF export cannot load Homebrew's Pango; run: export DYLD_FALLBACK_LIBRARY_PATH={_HOMEBREW}"
    return f"PDF export needs Pango, which is not installed; {remedy('pango')}"


def pdf_problem() -> str | None:
    """Why no PDF can be made here, and the remedy; or None. Takes milliseconds, so it can precede every run."""
    from ctypes import CDLL, util

    names = ["libpangoft2-1.0.so.0", "libpangoft2-1.0.dylib", "libpangoft2-1.0-0.dll"]
    if sys.platform == "win32":
        folders = os.environ.get("WEASYPRINT_DLL_DIRECTORIES", _WINDOWS_FOLDERS).split(";")
        names += [str(Path(folder, names[-1])) for folder in folders]

    def loads(name: str | None) -> bool:
        try:
            return bool(name and CDLL(name))
        except OSError:
            return False

    # The search is last because it starts other programs.
    return None if any(map(loads, names)) or loads(util.find_library("pangoft2-1.0")) else no_pango()
