"""Which characters a reader cannot see, going by Unicode's properties. Call it through `text.visible`."""

import regex

# The last three are drawn blank, though no property says so: the empty Braille cell, the object replacement character
# and the null notehead.
_INVISIBLE = r"[[\p{Default_Ignorable_Code_Point}\p{Other}\p{Separator}\u2800\ufffc\U0001d159]--[ \t\n]]"
# These are drawn in the cell of the character before them, and a terminal drops all but the first few.
_STACKED = r"[[\p{Mark}\p{Emoji_Modifier}\p{Hangul_Syllable_Type=V}\p{Hangul_Syllable_Type=T}]--\p{DI}]"
_MAX_STACKED = 6

_PICTURE = r"\p{Extended_Pictographic}[\p{Emoji_Modifier}\ufe0f]?"
_VOWEL_SIGNS = r"[\p{Joining_Type=Transparent}&&\p{Mark}--\p{DI}]{0,3}"
_JOINS_NEXT = rf"[\p{{Joining_Type=Dual_Joining}}\p{{Joining_Type=Left_Joining}}]{_VOWEL_SIGNS}"
_JOINS_PREVIOUS = rf"{_VOWEL_SIGNS}[\p{{Joining_Type=Dual_Joining}}\p{{Joining_Type=Right_Joining}}]"
_CONSONANT = r"\p{Indic_Syllabic_Category=Consonant}\p{Indic_Syllabic_Category=Nukta}?"
_VIRAMA = r"\p{Canonical_Combining_Class=Virama}"
_SEEN = rf"[^\s{_INVISIBLE}]"

_ORDINARY_USES = (
    # One selector chooses how an emoji is drawn. Digits count as emoji too, but only in a keycap.
    r"(?<=[\p{Emoji}&&\p{Extended_Pictographic}])[\ufe0e\ufe0f]",
    r"(?<=[0-9#*])\ufe0f(?=\u20e3)",
    # In Persian and Arabic, a non-joiner parts letters that would connect, and a joiner connects one that would not.
    rf"(?<={_JOINS_NEXT})\u200c(?={_JOINS_PREVIOUS})",
    rf"(?<={_JOINS_NEXT})\u200d(?!{_JOINS_PREVIOUS})",
    # In Indic scripts, either joiner beside a virama chooses the form of a consonant.
    rf"(?<={_CONSONANT}{_VIRAMA})[\u200c\u200d]",
    rf"(?<={_CONSONANT})[\u200c\u200d](?={_VIRAMA})",
    # Arabic number signs are format characters, but are drawn around the digits that follow.
    r"\p{Prepended_Concatenation_Mark}(?=\d)",
    # A single no-break space, or a script's own space, is drawn as the gap that it is.
    rf"(?<={_SEEN})[\xa0\u202f](?={_SEEN})",
    r"(?<=[\p{Script_Extensions=Han}\p{Script_Extensions=Hiragana}\p{Script_Extensions=Katakana}])\u3000",
    r"(?<=[\u2801-\u28ff])\u2800",
)

_SUSPECT = regex.compile(rf"[{_INVISIBLE}{_STACKED}]", regex.VERSION1)
_FOUND = regex.compile(
    rf"(?P<sequence>{_PICTURE}(?:(?:\u200d{_PICTURE})++|[\U000e0020-\U000e007f]++))"
    rf"|(?={_INVISIBLE})(?P<ordinary>{'|'.join(_ORDINARY_USES)})(?!{_INVISIBLE})"
    rf"|{_INVISIBLE}+"
    rf"|{_STACKED}{{{_MAX_STACKED + 1},}}",
    regex.VERSION1,
)
_BETWEEN_SPACES = regex.compile(r"[^[\p{Space_Separator}--[ ]]\p{Private_Use}\u2800]+", regex.VERSION1)
_RUN = regex.compile(f"{_INVISIBLE}+", regex.VERSION1)


def spell_out(text: str, *, keep_spaces: bool = False) -> str:
    """Replace invisible characters by their escapes, except a single one that shapes the text beside it."""
    if not _SUSPECT.search(text):
        return text
    if not keep_spaces:
        return _FOUND.sub(_replacement, text)
    return _BETWEEN_SPACES.sub(lambda part: _FOUND.sub(_replacement, part[0]), text)


def _replacement(found: regex.Match[str]) -> str:
    if found["ordinary"]:
        return found[0]
    if found["sequence"]:
        # Imported here because its list of sequences is slow to load, and few texts need it.
        from emoji import is_emoji

        return found[0] if is_emoji(found[0]) else _RUN.sub(_escape, found[0])
    return _escape(found)


def _escape(found: regex.Match[str]) -> str:
    return found[0].encode("unicode_escape").decode()
