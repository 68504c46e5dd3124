"""Users' names as labels: never read as mathematics, and never too long for the figure."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import takewhile
from typing import Any

from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

SIZE = 8  # points
_CONTROL = re.compile(r"[\s\x00-\x1f]+")  # an SVG file cannot hold most of these
_WORD_ENDS = r"(?= )|$|(?<=[_/])"  # no hyphen, or CD8-positive would read as CD8-
_FONTS = ("DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")


@cache
def fonts() -> list[str]:
    """Matplotlib's own font, then those installed for the scripts that it lacks."""
    installed = {font.name for font in fontManager.ttflist}
    return [name for name in _FONTS if name in installed]


def labels(names: Iterable[Any], width: int = 44, lines: int = 1) -> list[str]:
    """The names on at most `lines` lines of `width` letters. Those that differ still differ."""
    texts = [_CONTROL.sub(" ", str(name)).strip() for name in names]
    fitted = [_fit(text, width, lines) for text in texts]
    for clash, count in Counter(fitted).items():
        if count > 1:
            alike = [number for number, label in enumerate(fitted) if label == clash]
            letters = zip(*(texts[number] for number in alike), strict=False)
            shared = len(list(takewhile(lambda column: len(set(column)) == 1, letters)))
            room = max((width - 4) * lines, 6) // 2
            for number in alike if shared > room else ():
                head, rest = texts[number][:room], texts[number][shared - room // 3 :]
                rest = rest if len(rest) <= room else rest[:room] + "…"
                fitted[number] = ("…\n" if lines > 1 else "…").join([head, rest])
    seen: Counter[str] = Counter()
    for number, shown in enumerate(fitted):
        seen[shown] += 1
        fitted[number] += f" ({seen[shown]})" if seen[shown] > 1 else ""
    return [shown.replace("$", r"\$") for shown in fitted]


def label(name: Any, width: int = 44, lines: int = 1) -> str:
    return labels([name], width, lines)[0]


def inches(shown: Iterable[str]) -> float:
    """The width of the widest label."""
    font = FontProperties(family=fonts(), size=SIZE)
    longest = sorted((line for text in shown for line in text.splitlines()), key=len)[-4:]
    measure = text_to_path.get_text_width_height_descent
    return max((measure(line, font, False)[0] for line in longest), default=0) / 72


def key_labels(names: Iterable[Any]) -> list[str]:
    """For a legend, which has room for a long name only if it is wrapped."""
    return labels(names, 30, lines=3)


def longest_word(name: Any) -> int:
    """The least width at which a name wraps between its words alone."""
    return max(len(word.strip()) for word in re.split(_WORD_ENDS, str(name)))


def _fit(text: str, width: int, lines: int) -> str:
    """Cuts from the middle, since names tend to differ at their ends."""
    parts = _wrapped(text, width)
    if len(parts) > lines:
        head = width // 2 if lines == 1 else 0
        tail = text[head + 1 - width :]
        if lines > 1 and text[-width] != " ":  # start at a whole word
            tail = tail.partition(" ")[2] or tail
        parts[lines - 1 :] = [f"{text[:head]}…{tail}"]
    elif len(parts) > 1:  # the most even lines, so that no short word is left alone on the last
        narrower = (_wrapped(text, narrow) for narrow in range(longest_word(text), width))
        parts = next((even for even in narrower if len(even) == len(parts)), parts)
    return "\n".join(parts)


def _wrapped(text: str, width: int) -> list[str]:
    """Unlike textwrap, it also breaks after the underscores that join the words of many labels."""
    return re.findall(rf"\S.{{0,{width - 1}}}(?:{_WORD_ENDS})|\S{{1,{width}}}", text)
