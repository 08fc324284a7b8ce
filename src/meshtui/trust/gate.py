"""The one gate that every call passes. Nothing else refuses a call, and each refusal is in the audit log."""

from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from meshtui.catalog.changes import Changes
from meshtui.catalog.search import Search
from meshtui.catalog.search.log import RECENT_SECONDS
from meshtui.catalog.tool import Tool
from meshtui.errors import RefusedError, StorageError
from meshtui.offload import in_thread
from meshtui.servers.pool import Servers
from meshtui.trust.audit import Audit
from meshtui.trust.fingerprints import Fingerprints
from meshtui.trust.grant import Grant
from meshtui.trust.grants import GrantStore
from meshtui.trust.identity import Identity, Scope
from meshtui.trust.plans import PlanStore
from meshtui.trust.policy import ACCESS, Access, Verdict, decide, may_be_secret, pattern_for, rule_for
from meshtui.trust.proposal import NOTE_TOOL
from meshtui.trust.rules.conditions import Arguments, Conditions
from meshtui.trust.rules.paths import Paths
from meshtui.trust.rules.rulebook import PERMITTING, Rulebook
from meshtui.trust.tripwire import Tripwire
from meshtui.values import Json, JsonObject, digest
from meshtui.workspace.config.launch import resolve_launch
from meshtui.workspace.config.settings import Config, Rule, ServerConfig
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.masking import Masker
from meshtui.workspace.state import StateStore

READING_METHODS = frozenset(
    (
        "resources/list",
        "resources/templates/list",
        "resources/read",
        "prompts/list",
        "prompts/get",
        "completion/complete",
    )
)
_WRITES_ARE_OFF = "it is a write, and writes are off for this run"


class Gate:
    """Each verdict comes from one reading of the config, never from a copy that something else keeps up to date.

    The `admit` methods raise RefusedError. The `judge` methods only say what would happen, and log nothing.
    """

    def __init__(
        self,
        source: ConfigSource,
        servers: Servers,
        changes: Changes,
        search: Search,
        fingerprints: Fingerprints,
        grants: GrantStore,
        plans: PlanStore,
        audit: Audit,
        store: StateStore,
        mask: Masker,
    ) -> None:
        self._source = source
        self._servers = servers
        self._changes = changes
        self._search = search
        self._fingerprints = fingerprints
        self._grants = grants
        self._plans = plans
        self._audit = audit
        self._store = store
        self._mask = mask
        self._tripwire: Tripwire | None = None
        self._rulebooks: dict[str, Rulebook] = {}
        self._last_sound_hint: tuple[str | None, Tool] | None = None

    def access(self, tool: Tool) -> Access:
        """How agents' calls to this tool are treated where no rule on arguments matches, by the config as last read."""
        return self._by_name(self._settings(self._source.current, tool.server), tool)[0]

    def hides(self, identity: Identity, tool: Tool) -> bool:
        if identity.agent is None:
            return False
        settings = self._settings(self._source.current, tool.server)
        return settings is None or rule_for(settings.tools, tool.wire_name) == "deny"

    def admit_server(self, scope: Scope, server: str, name: str) -> None:
        """Asked before the server is started. `name` is the tool or the method that is wanted."""
        if scope.only_server not in (None, server):
            raise self.refuse(scope, server, name, "its server is outside this run's serverId")
        if scope.only_tools is not None and all(server != allowed for allowed, _ in scope.only_tools):
            raise self.refuse(scope, server, name, "it is not among this run's toolNames")
        if difference := self.variables_differ(scope, server):
            raise self.refuse(scope, server, name, difference)

    def admit_tool(self, scope: Scope, tool: Tool) -> None:
        """Asked before the arguments are checked, whose faults would tell an agent about a tool that it may not use."""
        if scope.only_tools is not None and (tool.server, tool.wire_name) not in scope.only_tools:
            raise self.refuse_call(scope, tool, "it is not among this run's toolNames")
        if self.hides(scope.identity, tool):
            _, rule = self._by_name(self._settings(self._source.current, tool.server), tool)
            raise self.refuse_call(scope, tool, "a rule denies it", rule=rule)

    async def study(self, scope: Scope, tool: Tool, arguments: JsonObject) -> None:
        """Parse in a thread the SQL that a verdict will ask about, so that `judge` finds that done."""
        settings = self._settings(self._source.current, tool.server)
        if settings is None:
            return
        book = self._rulebook(tool.server, settings)
        keys = book.sql_keys(tool.wire_name)
        if scope.identity.agent is not None and self._by_name(settings, tool, scope.run_id)[0].rule != "read":
            keys = keys | {key for grant in self._grants_for(tool) for key, item in grant.when.items() if item.sql}
        for key in keys:
            await in_thread("rules", partial(Arguments(arguments, book.paths).read, key, "sql"))

    def admit_call(self, scope: Scope, tool: Tool, arguments: JsonObject) -> Verdict:
        verdict, agent = self.judge(scope, tool, arguments), scope.identity.agent
        if verdict.action == "refuse":
            raise self.refuse_call(scope, tool, verdict.reason, rule=verdict.rule)
        if agent is not None and self._source.current.search.collect and not self._search.was_found(tool, agent):
            reason = (
                f"this workspace collects searches, and none in the last {RECENT_SECONDS // 60} minutes returned it. "
                "Search for what you need with discover-tools first"
            )
            raise self.refuse_call(scope, tool, reason)
        if not scope.is_rehearsal:
            self._search.called(tool, agent)
        return verdict

    def admit_request(self, scope: Scope, server: str, method: str, params: JsonObject) -> Verdict:
        """For a resource, a prompt, or a request that a person sends again by hand."""
        settings = self._settings(self._source.refresh(), server)
        rules: dict[str, Rule] = settings.tools if settings else {"*": "deny"}
        if method not in READING_METHODS:
            self.require_person(scope.identity, f"send {method} by hand")
            if scope.read_only:
                raise self.refuse(scope, server, method, _WRITES_ARE_OFF)
            if method != "tools/call":
                return Verdict("run", ACCESS["write"])
            name = str(params.get("name"))
            rule = "secret" if settings and may_be_secret(settings, name) else rule_for(rules, name)
            return Verdict("run", ACCESS[rule or "write"])
        if scope.only_tools is not None:
            raise self.refuse(scope, server, method, "it is not among this run's toolNames")
        # A server that is closed as a whole must not be readable through its resources.
        if scope.identity.agent is not None and (closing := rules.get("*")) in ("deny", "secret"):
            raise self.refuse(scope, server, method, f"a {closing} rule closes all of its tools")
        if scope.identity.agent is not None and (why := self._why_out_of_step(self._source.current, server)):
            raise self.refuse(scope, server, method, why)
        return Verdict("run", ACCESS["read"])

    def admit_note(self, scope: Scope, server: str) -> Verdict:
        verdict = self.judge_note(scope)
        if verdict.action == "refuse":
            raise self.refuse(scope, server, NOTE_TOOL, verdict.reason, subject="The note")
        return verdict

    def admit_proposals(self, scope: Scope, wanted: list[tuple[str, str]], waiting: int) -> None:
        """`wanted` has the server and the tool of each, and `waiting` is how many proposals wait already."""
        limit = self._source.current.policy.max_pending
        if wanted and waiting + len(wanted) > limit:
            reason = (
                f"the review queue is full: at most {limit:,} proposals may wait. "
                "Ask the user to decide some in meshtui's Review tab, then try again"
            )
            raise [self.refuse(scope, server, tool, reason, subject="The write") for server, tool in wanted].pop()

    def require_person(self, identity: Identity, action: str) -> None:
        if identity.agent is not None:
            raise self.refuse(Scope(identity), None, None, f"only a person can {action}", subject="That")

    def judge(self, scope: Scope, tool: Tool, arguments: JsonObject, *, grants: list[Grant] | None = None) -> Verdict:
        """With `grants`, as if those were the live ones."""
        if scope.identity.agent is None and not scope.read_only:
            return self._judge_call(scope, self._source.current, tool, arguments, grants)
        config = self._source.refresh_if_touched()
        verdict = self._judge_call(scope, config, tool, arguments, grants)
        # A file's dates can be set back, so for a write its bytes are compared too.
        if verdict.access.effect == "write" and (self._source.refresh() is not config or self._source.error):
            return self._judge_call(scope, self._source.current, tool, arguments, grants)
        return verdict

    def _judge_call(
        self, scope: Scope, config: Config, tool: Tool, arguments: JsonObject, grants: list[Grant] | None
    ) -> Verdict:
        is_agent = scope.identity.agent is not None
        settings = self._settings(config, tool.server)
        if settings is None:
            return self._judge(scope, config, ACCESS["deny"], arguments)
        book = self._rulebook(tool.server, settings)
        given = Arguments(arguments, book.paths)
        entry = book.strictest(tool.wire_name, given)
        access, rule = (ACCESS[entry.then], entry.name) if entry else self._by_name(settings, tool, scope.run_id)
        if not is_agent and access.rule == "deny" and may_be_secret(settings, tool.wire_name):
            # A person's call runs even where a rule denies it, and that rule must not hide one that keeps a secret.
            access = ACCESS["secret"]
        verdict = self._judge(scope, config, access, [arguments, given.linked_places()] if entry else arguments)
        doubt = entry.conditions.doubt(given) if entry and entry.then not in PERMITTING else ""
        verdict = Verdict(verdict.action, access, verdict.reason, rule, doubt, is_conditional=entry is not None)
        if is_agent and entry and entry.then == "deny":
            return replace(verdict, reason=f"{rule} denies it{f': {doubt}' if doubt else ''}")
        if is_agent and verdict.action != "refuse" and (why := self._why_out_of_step(config, tool.server)):
            return Verdict("refuse", access, why)
        if verdict.action != "hold" or verdict.reason or (entry and entry.then == "write"):
            return verdict
        if not entry:
            verdict = replace(verdict, doubt=book.near_miss(tool.wire_name, given))
        return self._granted(scope, config, tool, given, verdict, self._grants_for(tool) if grants is None else grants)

    def is_secret(self, scope: Scope, tool: Tool, arguments: JsonObject) -> bool:
        settings = self._settings(self._source.current, tool.server)
        if settings is None or not may_be_secret(settings, tool.wire_name):
            return False
        return self.judge(scope, tool, arguments).access.rule in ("secret", "deny")

    def paths(self, server: str) -> Paths | None:
        """How the rules read this server's paths. None if there is no such server."""
        settings = self._settings(self._source.current, server)
        return self._rulebook(server, settings).paths if settings else None

    def sql_keys(self, tool: Tool) -> set[str]:
        """The arguments that this tool's rules take for SQL."""
        settings = self._settings(self._source.current, tool.server)
        return self._rulebook(tool.server, settings).sql_keys(tool.wire_name) if settings else set()

    def binding(self, tool: Tool) -> str:
        """What a grant is bound to. The workspace's path is part of it, so that a copy inherits no grant."""
        settings = self._settings(self._source.current, tool.server)
        return digest([tool.digest, settings and settings.launch_digest, str(self._source.workspace.root)])

    def has_lapsed(self, run_id: str | None) -> bool:
        """Whether the run's plan has lapsed, after which only a grant for that run lets its writes through."""
        plan = self._plans.decided_for(run_id) if run_id else None
        return plan is not None and plan.state == "lapsed"

    def may_look_ahead(self, server: str | None = None) -> bool:
        """Whether reads may be made for plans and previews: at all, or on this server."""
        config = self._source.current
        settings = self._settings(config, server) if server else None
        return config.policy.rehearse and (settings is None or settings.rehearse)

    def judge_note(self, scope: Scope) -> Verdict:
        return self._judge(scope, self._source.refresh(), ACCESS["write"], None)

    def variables_differ(self, scope: Scope, server: str) -> str | None:
        """Why this process may not reach the server for a run that was held under other variables, if it may not."""
        if not (names := self._fingerprints.differing(scope.variables, server)):
            return None
        return (
            f"{', '.join(names)} is not the same for {server} here as it was for the agent.\n"
            "  Decide from a shell with the agent's variables, or start the agent's gateway again"
        )

    def refuse_call(self, scope: Scope, tool: Tool, reason: str, *, rule: str = "") -> RefusedError:
        return self.refuse(scope, tool.server, tool.wire_name, reason, subject=tool.name, rule=rule)

    def refuse(
        self,
        scope: Scope,
        server: str | None,
        tool: str | None,
        reason: str,
        *,
        subject: str | None = None,
        proposal_id: str | None = None,
        rule: str = "",
    ) -> RefusedError:
        """Log a refusal, and give the error to raise. The refusal holds even while it cannot be logged."""
        actor, name = scope.identity.actor, tool and self._mask.clip(tool, 200)
        about = {"server": server, "tool": name, "run_id": scope.run_id, "proposal_id": proposal_id}
        detail: JsonObject = {"outcome": reason, "rule": rule, "rehearsal": scope.is_rehearsal or None}
        self._store.defer(lambda: self._audit.record(actor, "refused", **about, **detail))
        return RefusedError(f"{subject or f'{server}.{name}'} was refused: {self._mask(reason) if rule else reason}.")

    def _judge(self, scope: Scope, config: Config, access: Access, arguments: Json) -> Verdict:
        if scope.read_only and access.effect == "write":
            return Verdict("refuse", access, _WRITES_ARE_OFF)
        if scope.identity.agent is None:
            return Verdict("run", access)
        verdict = decide(access, config.policy.mode)
        if access.effect == "read" or verdict.action == "refuse" or access.is_secret:
            return verdict
        if self._source.error is not None:
            return Verdict("hold", access, "the config cannot be read, so no write runs unapproved")
        if reason := self._tripped_by(config, arguments):
            return Verdict("hold", access, reason)
        return Verdict("hold", access) if scope.holds_writes else verdict

    def _granted(
        self, scope: Scope, config: Config, tool: Tool, given: Arguments, held: Verdict, grants: list[Grant]
    ) -> Verdict:
        """The verdict on a call that would be `held`, once grants are taken into account."""
        if scope.is_rehearsal or not grants:
            return held
        if scope.holds_writes:
            grants = [grant for grant in grants if grant.run_id is not None] if self.has_lapsed(scope.run_id) else []
        binding, doubt = self.binding(tool), ""
        # One with no count is used first, so that no count is spent where there is no need.
        for grant in sorted(grants, key=lambda grant: grant.max_calls is not None):
            if grant.run_id not in (None, scope.run_id):
                continue
            conditions = Conditions(grant.when, given.paths, permits=True, folders=grant.folders)
            if grant.binding != binding:
                doubt = f"grant {grant.id} was given for another definition of the tool, or other launch settings"
            elif not conditions.match(given):
                doubt = f"grant {grant.id} does not match: {conditions.doubt(given)}"
            elif reason := self._tripped_by(config, given.linked_places()):
                return replace(held, reason=reason)
            else:
                return Verdict("log", ACCESS["allow"], rule=grant.name, grant_id=grant.id, is_conditional=True)
        return replace(held, doubt=doubt or held.doubt)

    def _grants_for(self, tool: Tool) -> list[Grant]:
        with suppress(StorageError):
            return self._grants.live_for(tool.server, tool.wire_name)
        return []

    def _tripped_by(self, config: Config, arguments: Json) -> str | None:
        if self._tripwire is None or self._tripwire.config is not config:
            self._tripwire = Tripwire(config, self._source.workspace)
        return self._tripwire.tripped_by(arguments)

    def _rulebook(self, server: str, settings: ServerConfig) -> Rulebook:
        if server in self._servers and self._servers[server].config.launch_digest == settings.launch_digest:
            launch = self._servers[server].launch
        else:
            launch = resolve_launch(server, settings, self._source.workspace.root)
        book = self._rulebooks.get(server)
        if book is None or book.settings is not settings or book.launch is not launch:
            book = self._rulebooks[server] = Rulebook(launch, settings)
        return book

    def _by_name(self, settings: ServerConfig | None, tool: Tool, run_id: str | None = None) -> tuple[Access, str]:
        """What the `tools` table or else the hints say, and the name of the rule where it is the table."""
        if settings is None:
            return ACCESS["deny"], ""
        if (pattern := pattern_for(settings.tools, tool.wire_name)) is not None:
            rule = settings.tools[pattern]
            return ACCESS[rule], f"the tools table of {tool.server} ({rule}: {pattern})"
        is_trusted = settings.trust_hints and tool.read_only_hint and self._is_hint_sound(tool, run_id)
        return ACCESS["read" if is_trusted else "write"], ""

    def _is_hint_sound(self, tool: Tool, run_id: str | None) -> bool:
        """That takes a query, so a run that calls one definition of a tool again and again makes it once."""
        if run_id is not None and self._last_sound_hint == (run_id, tool):
            return True
        is_sound = not self._changes.turned_read_only(tool)
        self._last_sound_hint = (run_id, tool) if is_sound else None
        return is_sound

    def _settings(self, config: Config, server: str) -> ServerConfig | None:
        if server in self._servers and self._servers[server].is_provided:
            return self._servers[server].config
        return config.servers.get(server)

    def _why_out_of_step(self, config: Config, server: str) -> str | None:
        """Connections follow the config through a listener. If that has failed, they lead to the wrong place."""
        wanted = self._settings(config, server)
        if wanted and server in self._servers:
            actual = self._servers[server].config
            if (actual.launch_digest, actual.enabled) == (wanted.launch_digest, wanted.enabled):
                return None
        return "its server's settings have changed, and this process has not taken them up"
