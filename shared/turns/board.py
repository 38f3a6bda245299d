"""One conversation's open work, and every rule about who goes next. It touches nothing outside."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

from shared.records import Heard, Voice
from shared.routing.route import Route, Rule
from shared.turns.records import Job, Notice, Request, State, Turn

_LIVE = (State.QUEUED, State.RUNNING)


class Board:
    def __init__(
        self, requests: Iterable[Request] = (), turns: Iterable[Turn] = (), next_id: int = 1
    ) -> None:
        self.requests = {request.id: request for request in requests}
        self.turns = {turn.id: turn for turn in turns}
        self.retired: list[Notice] = []
        self._ids = count(next_id)

    def having(self, *states: State) -> list[Turn]:
        return [turn for turn in self.turns.values() if turn.state in states]

    def ask(
        self, heard: Heard, route: Route, conversation: str, budget: int, shared: Request | None
    ) -> Request:
        """Open a request, or add to the one that trusted bots share."""
        message = heard.message
        if message.author.voice == Voice.PERSON:
            self._close(self.having(State.PARKED), State.STOPPED)
        request = (shared and self.requests.get(shared.id, shared)) or Request(
            id=next(self._ids),
            conversation=conversation,
            message=message.id,
            asker=message.author.id,
            voice=message.author.voice,
            language=heard.language,
            at=message.at,
            budget=budget,
            owner=route.agents[0] if len(route.agents) == 1 else "",
        )
        request.at = message.at
        self.requests[request.id] = request
        parked = {turn.agent for turn in self.having(State.PARKED) if turn.request == request.id}
        for number, agents in enumerate(route.stages, 1):
            stage = number if len(route.stages) > 1 else 0
            for agent in agents:
                if agent not in parked:  # or a chatty bot would grow the queue without end
                    self._add(request, agent, route.rule, message=message.id, stage=stage)
        return request

    def hand_off(self, turn_id: int, agents: Sequence[str]) -> None:
        """Stored before the message is sent. They can start once that turn has ended."""
        if not (turn := self._running(turn_id)):
            return
        request = self.requests[turn.request]
        due = {
            each.agent
            for each in self.having(State.QUEUED)
            if each.request == request.id and (each.rule == Rule.CLOSING or each.stage)
        }
        for agent in agents:
            if agent not in due:
                self._add(request, agent, Rule.HANDOFF, after=turn.id)
        asked_alone = any(self.requests[c.request].owner == turn.agent for c in self._calls(turn))
        if asked_alone and len(agents) > 1 and turn.agent not in due:
            self._add(request, turn.agent, Rule.CLOSING, after=turn.id)

    def end(self, turn_id: int, state: State) -> None:
        if not (turn := self._running(turn_id)):
            return
        calls = self._calls(turn)
        self._close(calls, state)
        if state != State.DONE:  # what never reached the screen hands nothing off
            self._close([t for t in self.having(State.QUEUED) if t.after == turn.id], State.STOPPED)
        if state == State.FAILED:
            self._close(self._later_stages(calls), State.STOPPED)

    def stop(self) -> list[Turn]:
        stopped = self.having(*_LIVE, State.PARKED)
        self._close(stopped, State.STOPPED)
        return stopped

    def drop_parked(self, request_id: int) -> None:
        parked = self.having(State.PARKED)
        self._close([turn for turn in parked if turn.request == request_id], State.STOPPED)

    def resume(self, request_id: int, notice: str, person: str, budget: int) -> bool:
        """Continue was pressed. It works once."""
        request = self.requests.get(request_id)
        parked = [turn for turn in self.having(State.PARKED) if turn.request == request_id]
        if not request or not parked or request.notice not in ("", notice):
            return False
        request.notice, request.notice_agent = "", ""
        request.budget = request.used + budget
        request.alone = request.alone and person == request.asker
        for turn in parked:
            # Kept for closing, a single turn would never reach the teammates.
            crowds_out = turn.rule == Rule.CLOSING and budget == 1
            turn.state = State.STOPPED if crowds_out else State.QUEUED
        return True

    def plan(self) -> list[Job]:
        """Start whatever can start, and park what the budget leaves over."""
        started = []
        while turn := self._start_next():
            started.append(turn)
        live = {turn.request for turn in self._payable() + self.having(State.RUNNING)}
        for turn in self.having(State.QUEUED):
            if turn.request not in live:
                turn.state = State.PARKED
        return [self.job(turn) for turn in started]

    def job(self, turn: Turn) -> Job:
        calls, charged = self._calls(turn), self.requests[turn.request]
        others = sorted({call.request for call in calls} - {charged.id})
        return Job(
            turn,
            tuple(calls),
            (*(self.requests[id] for id in others), charged),
            last=charged.used >= charged.budget,
            followed=bool(self._later_stages(calls)),
            cut_short=bool(self._left_over(charged)),
        )

    def unannounced(self) -> list[Notice]:
        """A notice for each request that ran out of budget and has none yet."""
        parked: dict[int, list[Turn]] = defaultdict(list)
        for turn in self.having(State.PARKED):
            parked[turn.request].append(turn)
        return [
            Notice(
                request.id,
                request.owner or turns[0].agent,
                request.language,
                request.used,
                waiting=tuple(dict.fromkeys(t.agent for t in turns if t.rule != Rule.CLOSING))
                or (turns[0].agent,),
                key=f"{turns[0].key}c{request.budget}",
            )
            for id, turns in parked.items()
            if not (request := self.requests[id]).notice
        ]

    def _start_next(self) -> Turn | None:
        """An idle agent takes all that is ready for it as one turn, on the newest request."""
        running, payable = self.having(State.RUNNING), self._payable()
        busy = {turn.agent for turn in running}
        live: dict[int, list[Turn]] = defaultdict(list)
        for turn in running + payable:
            live[turn.request].append(turn)
        ready = [t for t in payable if t.agent not in busy and _is_ready(t, live[t.request])]
        if not ready:
            return None
        calls = [turn for turn in ready if turn.agent == ready[0].agent]
        turn = max(calls, key=lambda call: call.request)
        for call in calls:
            call.state, call.merged_into = State.RUNNING, 0 if call is turn else turn.id
        turn.attempts = 1
        request = self.requests[turn.request]
        request.used += 1
        if turn.rule == Rule.CLOSING and self._left_over(request):  # it closes again after Continue
            self._add(request, turn.agent, Rule.CLOSING, after=turn.after)
        return turn

    def _payable(self) -> list[Turn]:
        """Queued turns that their budgets cover, after those for which a turn is kept."""
        queued = self.having(State.QUEUED)
        kept = Counter(t.request for t in queued if t.rule == Rule.CLOSING or self._promised(t))

        def covered(turn: Turn) -> bool:
            request = self.requests[turn.request]
            ahead = 0 if turn.rule == Rule.CLOSING else kept[request.id]
            return self._promised(turn) or request.used + ahead < request.budget

        return [turn for turn in queued if covered(turn)]

    def _left_over(self, request: Request) -> list[Turn]:
        queued = self.having(State.QUEUED) if request.used >= request.budget else []
        return [t for t in queued if t.request == request.id and t.rule == Rule.HANDOFF]

    def _promised(self, turn: Turn) -> bool:
        return turn.rule == Rule.NAMED and self.requests[turn.request].voice != Voice.BOT

    def _add(
        self,
        request: Request,
        agent: str,
        rule: Rule,
        message: str = "",
        after: int = 0,
        stage: int = 0,
    ) -> None:
        id = next(self._ids)
        self.turns[id] = Turn(
            id=id, request=request.id, agent=agent, rule=rule, message=message, after=after,
            stage=stage,
        )  # fmt: skip

    def _close(self, turns: Iterable[Turn], state: State) -> None:
        for turn in turns:
            turn.state, request = state, self.requests[turn.request]
            if request.notice:
                said = (request.notice_agent, request.language, request.used)
                self.retired.append(Notice(request.id, *said, message=request.notice))
                request.notice = request.notice_agent = ""

    def _running(self, turn_id: int) -> Turn | None:
        turn = self.turns.get(turn_id)
        return turn if turn and turn.state == State.RUNNING else None

    def _calls(self, turn: Turn) -> list[Turn]:
        return [each for each in self.turns.values() if turn.id in (each.id, each.merged_into)]

    def _later_stages(self, calls: Sequence[Turn]) -> list[Turn]:
        stages = {call.message: call.stage for call in calls if call.stage}
        return [t for t in self.having(State.QUEUED) if t.stage > stages.get(t.message, t.stage)]


def _is_ready(turn: Turn, live_in_request: list[Turn]) -> bool:
    others = [each for each in live_in_request if each is not turn]
    if turn.rule == Rule.CLOSING:
        return not others
    return not any(
        each.id == turn.after or (each.message == turn.message and 0 < each.stage < turn.stage)
        for each in others
    )
