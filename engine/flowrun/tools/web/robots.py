"""robots.txt, as RFC 9309 defines it. Python's own parser knows neither wildcards nor longest match."""

import contextlib
import re
from dataclasses import dataclass, field
from typing import Self

from flowrun.tools.web.urls import normalise_escapes


@dataclass
class Robots:
    """The rules that one site has for one crawler."""

    rules: list[tuple[str, bool]] = field(default_factory=list)  # a path pattern, and whether it allows
    crawl_delay: float = 0

    @classmethod
    def parse(cls, content: bytes, product: str) -> Self:
        groups: dict[str, Self] = {}
        agents: set[str] = set()
        in_rules = False
        for line in re.split(r"[\r\n]+", content.decode("utf-8-sig", "replace")):
            key, _, value = line.partition("#")[0].partition(":")
            key, value = key.strip().lower(), value.strip()
            if key == "user-agent":
                if in_rules:
                    agents, in_rules = set(), False
                if (agent := re.split(r"[/\s]", value)[0].lower()) in (product, "*"):
                    agents.add(agent)
                    groups.setdefault(agent, cls())
            elif key in ("allow", "disallow", "crawl-delay"):
                in_rules = in_rules or key != "crawl-delay"
                for agent in agents:
                    groups[agent]._add(key, value)
        return groups.get(product) or groups.get("*") or cls()

    def allows(self, target: str) -> bool:
        """Whether a path, with its query, may be fetched. The longest pattern decides; on a tie, allowing wins."""
        path = normalise_escapes(target).replace("*", "%2A").replace("$", "%24")
        matching = ((len(pattern), allow) for pattern, allow in self.rules if _matches(pattern, path))
        return path == "/robots.txt" or max(matching, default=(0, True))[1]

    def _add(self, key: str, value: str) -> None:
        if key == "crawl-delay":
            with contextlib.suppress(ValueError):
                self.crawl_delay = max(self.crawl_delay, float(value))
        elif value:
            self.rules.append((re.sub(r"\$(?!$)", "%24", normalise_escapes(value)), key == "allow"))


def _matches(pattern: str, path: str) -> bool:
    """Match from the left without backtracking, so that no pattern can take long."""
    if pattern.endswith("$"):
        path += "$"
    first, *others = pattern.split("*")
    if not path.startswith(first):
        return False
    position = len(first)
    for part in others:
        if (found := path.find(part, position)) < 0:
            return False
        position = found + len(part)
    return True
