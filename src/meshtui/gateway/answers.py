"""What an agent gets back, cut to a size that its context can bear."""

import base64

from msgspec import Struct, field

from meshtui.gateway.definitions import ADVISED_WAIT_SECONDS
from meshtui.runs.records import RunReport
from meshtui.text import clip
from meshtui.values import Json, JsonObject, compact

MAX_RESULT_CHARACTERS = 20_000
MAX_OUTPUT_CHARACTERS = 20_000
MAX_ERROR_CHARACTERS = 6_000
MAX_LIST_CHARACTERS = 16_000
"""For each of a report's lists: proposals, writes and warnings."""
MAX_ITEM_CHARACTERS = 2_000
MAX_IMAGES = 8
MAX_IMAGE_CHARACTERS = 5_000_000
"""Of base64, for all of an answer's images together."""

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_FOLLOW = f"get-run with waitSeconds={ADVISED_WAIT_SECONDS}. Do not run it again."
_ADVICE = {
    "pending": f"A write waits for the user's review in meshtui. Tell them, then call {_FOLLOW}",
    "running": f"It is still going. Call {_FOLLOW}",
}
_WAS_CUT = "Parts were cut; `cut` has their true sizes. Filter, count or slice in the snippet, and return less."


class Image(Struct, frozen=True):
    mime_type: str
    data: str
    """Base64."""


class Answer(Struct, frozen=True):
    text: str
    is_error: bool = False
    images: list[Image] = field(default_factory=list)
    report: RunReport | None = None
    """Uncut, where the answer is about a run."""
    questions: dict[str, JsonObject] = field(default_factory=dict)
    """In place of a text: what a client of the newer generation must answer, and then repeat its request."""
    state: str = ""
    """What that repeat must bring."""


def answer_of(report: RunReport) -> Answer:
    fields = report.to_json()
    images: list[Image] = []
    cut: dict[str, str] = {}
    if "result" in fields:
        text = report.result if isinstance(report.result, str) else compact(report.result)
        if not isinstance(report.result, str) and '"type":"image"' in text:
            fields["result"] = _without_images(report.result, images)
            text = compact(fields["result"])
        if len(text) > MAX_RESULT_CHARACTERS:
            fields["result"], cut["result"] = f"{text[:MAX_RESULT_CHARACTERS]}…", f"{len(text)} characters"
    if report.media:
        blocks = _without_images([item.to_json() for item in report.media], images)
        fields["media"] = [{key: block[key] for key in block if key not in ("data", "blob")} for block in blocks]
    if len(report.output) > MAX_OUTPUT_CHARACTERS:
        # The end is kept too, since it shows where a run stopped.
        half = MAX_OUTPUT_CHARACTERS // 2
        fields["output"] = f"{report.output[:half]}\n…\n{report.output[-half:]}"
        cut["output"] = f"{len(report.output)} characters"
    if report.error:
        fields["error"] |= {
            "type": clip(report.error.type, 200),
            "message": clip(report.error.message, MAX_ERROR_CHARACTERS),
        }
    for key in fields.keys() & {"proposals", "writes", "warnings"}:
        items = fields[key]
        fields[key] = _first_that_fit(items)
        if len(fields[key]) < len(items):
            cut[key] = f"{len(items)} items"
    # Between two steps of an approved plan, a run is held though nobody is being asked.
    is_decided = report.status == "pending" and all(item["state"] != "pending" for item in report.proposals)
    advice = f"{_ADVICE.get('running' if is_decided else report.status, '')} {_WAS_CUT if cut else ''}".strip()
    fields |= {key: value for key, value in {"cut": cut, "advice": advice}.items() if value}
    return Answer(compact(fields), report.status == "failed", images, report)


def _without_images(value: Json, images: list[Image]) -> Json:
    """`value` with each image block moved to `images`, while there is room."""
    if isinstance(value, list):
        return [_without_images(item, images) for item in value]
    if not isinstance(value, dict):
        return value
    data, mime_type = value.get("data"), value.get("mimeType")
    if value.get("type") != "image" or mime_type not in _IMAGE_TYPES or not _is_base64(data):
        return {key: _without_images(item, images) for key, item in value.items()}
    image, kept = Image(mime_type, value["data"]), {key: item for key, item in value.items() if key != "data"}
    if image not in images:
        if len(images) == MAX_IMAGES or sum(len(item.data) for item in (*images, image)) > MAX_IMAGE_CHARACTERS:
            limit = f"an answer holds {MAX_IMAGES} images and {MAX_IMAGE_CHARACTERS} characters of base64"
            return kept | {"leftOut": f"{len(image.data)} characters; {limit}"}
        images.append(image)
    return kept | {"attached": images.index(image) + 1}


def _is_base64(data: Json) -> bool:
    """A client refuses a whole answer for one malformed image."""
    try:
        return bool(base64.b64decode(data, validate=True))
    except (TypeError, ValueError):
        return False


def _first_that_fit(items: list[Json]) -> list[Json]:
    """In their order. Where some must go, those that went as the agent asked go first."""
    shortened = [_shorten(item) for item in items]
    room, kept = MAX_LIST_CHARACTERS, []
    for index in sorted(range(len(items)), key=lambda index: _is_routine(items[index])):
        room -= len(compact(shortened[index])) + 1
        if room < 0:
            break
        kept.append(index)
    return [shortened[index] for index in sorted(kept)]


def _is_routine(item: Json) -> bool:
    return isinstance(item, dict) and item.get("state") == "applied" and "editedByUser" not in item


def _shorten(item: Json) -> Json:
    if isinstance(item, str):
        return clip(item, MAX_ITEM_CHARACTERS)
    shortened: JsonObject = {key: _clipped(value) for key, value in item.items()}
    if edit := item.get("editedByUser"):
        shortened["editedByUser"] = {side: _clipped(values) for side, values in edit.items()}
    return shortened


def _clipped(value: Json) -> Json:
    text = value if isinstance(value, str) else compact(value)
    return value if len(text) <= MAX_ITEM_CHARACTERS else clip(text, MAX_ITEM_CHARACTERS)
