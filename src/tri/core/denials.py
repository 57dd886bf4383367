"""Something that a builder tried and was not allowed to do."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Denial:
    what: str  # such as "write ~/.config/tool"
    setting: str = ""  # the line of tri.yaml that would allow it, if any would

    def __str__(self) -> str:
        return f"{self.what}; `{self.setting}` allows it" if self.setting else f"{self.what}; no setting allows it"
