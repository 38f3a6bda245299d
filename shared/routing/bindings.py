"""What managers chose for each place: activation, the bound agent, and a thread a request."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from shared.records import Heard
from shared.routing.route import Binding
from shared.store.database import Store


@dataclass(frozen=True, slots=True)
class Choice:
    """None leaves it to a wider place."""

    activation: str | None = None  # "mention" or "always"
    agent: str | None = None
    threads: bool | None = None


def places_of(heard: Heard) -> list[str]:
    """Narrowest first."""
    here = heard.conversation
    return [here.id, here.parent, heard.category, *heard.roles, here.server]


class Bindings:
    def __init__(self, store: Store, choices: dict[str, Choice]) -> None:
        self._store, self.choices = store, choices

    @classmethod
    async def load(cls, store: Store) -> Self:
        rows = await store.read("SELECT * FROM bindings")
        return cls(store, {place: Choice(*choice) for place, *choice in rows})

    def at(self, places: Iterable[str]) -> Binding:
        chosen = [self.choices[place] for place in places if place in self.choices]
        return Binding(
            always=next((c.activation for c in chosen if c.activation), "") == "always",
            agent=next((c.agent for c in chosen if c.agent), ""),
            threads=bool(next((c.threads for c in chosen if c.threads is not None), False)),
        )

    async def choose(self, place: str, choice: Choice) -> None:
        await self._store.write(
            "INSERT OR REPLACE INTO bindings VALUES (?, ?, ?, ?)",
            place, choice.activation, choice.agent, choice.threads,
        )  # fmt: skip
        self.choices[place] = choice
